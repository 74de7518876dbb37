import { z } from 'zod';
import { duration, positiveDuration } from '../duration.js';
import { count, positive } from './numbers.js';

export const REQUEST_MODES = ['chat', 'prefill_only', 'decode_only'] as const;

const MAX_WINDOWS = 16;

/** Seconds from the trace's first request, or a date and time, which stays text until it meets the trace. */
const start = z.unknown().transform((value, context): number | string => {
  if (typeof value === 'string' && /\d[T ,]+\d\d?:\d\d/i.test(value)) return value.trim();
  const offset = duration.safeParse(value);
  if (!offset.success) {
    context.addIssue('expected a duration such as 10m, or a date and time such as 2023-11-16T18:20:00Z');
  }
  return offset.data ?? z.NEVER;
});

const stretch = z.strictObject({ start: start.default(0), duration: positiveDuration.optional() });

const window = z.union(
  [z.literal('all'), stretch],
  'expected all, or a map such as { start: 10m, duration: 600s }',
);

export const trace = z.strictObject({
  path: z.string().min(1),
  window: window.optional(),
  /** In place of `window`: several to tune for at once. */
  windows: z.array(stretch).min(1).max(MAX_WINDOWS).optional(),
  request_mode: z.enum(REQUEST_MODES).default('chat'),
  time_scale: positive.default(1),
  length_scale: z
    .union(
      [positive, z.strictObject({ input: positive.default(1), output: positive.default(1) })],
      'expected a number, or a map such as { input: 0.1, output: 0.5 }',
    )
    .default(1),
});

export const slo = z.strictObject({
  pass_rate: positive.max(1, 'expected a share of at most 1: write 0.95 for 95%').default(0.95),
  ttft_ms: z
    .union(
      [positive, z.array(z.strictObject({ max_input_tokens: count.optional(), limit: positive })).min(1)],
      'expected a number of milliseconds, or a list of steps such as { max_input_tokens: 8191, limit: 2000 }',
    )
    .optional(),
  tpot_ms: positive.optional(),
});

/** In place of a search: the baseline at one fixed load, to its end. */
export const load = z.strictObject({ sampling_u: positive });
