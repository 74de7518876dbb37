import { z } from 'zod';
import { isMap } from '../../support/plain-data.js';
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

const MAX_TOKENS = 10_000_000;
const amount = count.max(MAX_TOKENS);

/** Fixed, uniform or log-normal. */
const distribution = z.union(
  [
    amount,
    z
      .strictObject({ min: amount, max: amount })
      .refine(({ min, max }) => min <= max, 'min must not be above max'),
    z.strictObject({ mean: positive.max(MAX_TOKENS), stddev: positive, max: amount.default(MAX_TOKENS) }),
  ],
  'expected a whole number, or a map such as { min: 100, max: 900 } or { mean: 500, stddev: 300, max: 4000 }',
);

const synthetic = z.strictObject({
  input_tokens: distribution,
  output_tokens: distribution,
  turns: distribution.default(1),
  shared_prefix_tokens: z.number().int().min(0).max(MAX_TOKENS).default(0),
  duration: positiveDuration.default(3600),
});

const column = z.string().min(1);

const columns = z
  .strictObject({
    time: column.optional(),
    input_tokens: column.optional(),
    output_tokens: column,
    messages: column.optional(),
    conversation: column.optional(),
  })
  .refine((names) => names.input_tokens ?? names.messages, { path: ['input_tokens'], message: 'missing' });

const OWN_HEADERS = /^(host|accept|authorization|connection|content-.*|transfer-encoding)$/i;
const OWN_FIELDS =
  /^(model|prompt|messages|tools?(_choice)?|(max|min)_tokens|ignore_eos|temperature|top_p|stream(_options)?|__proto__)(\.|$)/;
const SET_BY_REDLINE = 'redline sets this one itself; choose another';

const conversationId = z
  .strictObject({
    header: z
      .string()
      .regex(/^[\w-]+$/, 'expected the name of a header, such as x-session-id')
      .refine((name) => !OWN_HEADERS.test(name), SET_BY_REDLINE)
      .optional(),
    field: z
      .string()
      .regex(/^[\w-]+(\.[\w-]+)*$/, 'expected the name of a field, such as user or metadata.session_id')
      .refine((name) => !OWN_FIELDS.test(name), SET_BY_REDLINE)
      .optional(),
  })
  .refine(({ header, field }) => header ?? field, 'needs a header or a field');

const traceKeys = z.strictObject({
  /** Empty for synthetic traffic. */
  path: z.string().default(''),
  synthetic: synthetic.optional(),
  columns: columns.optional(),
  time_unit: z.enum(['s', 'ms', 'us', 'ns']).optional(),
  /** Conversations a second, and the pause between turns, where the trace has no times. */
  arrival_rate: positive.optional(),
  think_time: duration.optional(),
  conversation_id: conversationId.optional(),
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

export const trace = traceKeys.refine(({ path, synthetic }) => path || synthetic, {
  path: ['path'],
  message: 'missing; name a trace file, or describe the traffic under trace.synthetic',
  when: ({ value }) => isMap(value),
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
  e2e_ms: positive.optional(),
  max_stall_ms: positive.optional(),
});

/** In place of a search: the baseline at one fixed load, to its end. */
export const load = z
  .strictObject({ sampling_u: positive.default(1), concurrency: count.optional() })
  .refine(({ sampling_u, concurrency }) => concurrency === undefined || sampling_u === 1, {
    path: ['concurrency'],
    message: 'conflicts with load.sampling_u; remove one of the two',
  });
