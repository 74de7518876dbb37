import { z } from 'zod';
import { duration, positiveDuration } from './duration.js';

export const ENGINE_KINDS = ['vllm', 'llama.cpp', 'sim'] as const;
export const REQUEST_MODES = ['chat', 'prefill_only', 'decode_only'] as const;
export const MAX_TRIALS = 200;

const positive = z.number().positive();
const count = z.number().int().positive();

/** Study names become workflow ids and folder names. */
export const studyName = z
  .string()
  .regex(
    /^[A-Za-z0-9][\w.-]{0,99}$/,
    'use up to 100 letters, digits, ".", "_" and "-", starting with a letter or digit',
  );

/** A flag's value. `true` is a bare flag; `null` leaves the flag out; a map is passed as JSON. */
const flagValue = z.json();
export const args = z.record(z.string().min(1), flagValue);

const variableName = z.string().regex(/^[A-Za-z_]\w*$/, 'expected a variable name: letters, digits and "_"');

export const envValue = z.union(
  [
    z.string(),
    z.number(),
    z.boolean(),
    z.strictObject({ from_env: variableName }),
    z.strictObject({ inherit: z.literal(true) }),
    z.strictObject({ unset: z.literal(true) }),
  ],
  'expected a value, { from_env: NAME }, { inherit: true } or { unset: true }',
);
export const env = z.record(variableName, envValue);

const engine = z.strictObject({
  kind: z.enum(ENGINE_KINDS),
  command: z
    .array(z.string(), 'expected a list of words, such as [vllm, serve]; no shell reads it')
    .min(1)
    .optional(),
  args: args.prefault({}),
  env: env.prefault({}),
  revision: z.string().optional(),
  ready_timeout: positiveDuration.default(3600),
});

const window = z.union(
  [z.literal('all'), z.strictObject({ start: duration.default(0), duration: positiveDuration.optional() })],
  'expected all, or a map such as { start: 10m, duration: 600s }',
);

const trace = z.strictObject({
  path: z.string().min(1),
  window: window.optional(),
  request_mode: z.enum(REQUEST_MODES).default('chat'),
  time_scale: positive.default(1),
  length_scale: z
    .union(
      [positive, z.strictObject({ input: positive.default(1), output: positive.default(1) })],
      'expected a number, or a map such as { input: 0.1, output: 0.5 }',
    )
    .default(1),
});

const slo = z.strictObject({
  pass_rate: positive.max(1, 'expected a share of at most 1: write 0.95 for 95%').default(0.95),
  ttft_ms: z
    .union(
      [positive, z.array(z.strictObject({ max_input_tokens: count.optional(), limit: positive })).min(1)],
      'expected a number of milliseconds, or a list of steps such as { max_input_tokens: 8191, limit: 2000 }',
    )
    .optional(),
  tpot_ms: positive.optional(),
});

const search = z.strictObject({
  space: z.record(z.string().min(1), z.array(flagValue).min(1)).optional(),
  sampling_u: z
    .tuple([z.number().nonnegative(), positive], 'expected the lowest and the highest load, such as [0, 0.5]')
    .optional(),
  max_probes: count.max(20).default(6),
  max_trials: count.max(MAX_TRIALS).default(12),
  max_gpu_hours: positive.optional(),
  max_duration: positiveDuration.optional(),
  max_parallel_trials: count.optional(),
  confirm: z.boolean().default(true),
  seed: z.number().int().default(0),
});

export const specSchema = z.strictObject({
  name: studyName,
  model: z.strictObject({ id: z.string().min(1), config: z.string().min(1).optional() }),
  engine,
  hardware: z.strictObject({ gpus: count.optional(), gpu_kind: z.string().min(1).optional() }).prefault({}),
  trace,
  slo: slo.prefault({}),
  search: search.prefault({}),
  /** In place of a search: the baseline at one fixed load, to its end. */
  load: z.strictObject({ sampling_u: positive }).optional(),
  seed_from: z.string().min(1).optional(),
});

/** A spec with its defaults filled in and its durations in seconds. */
export type Spec = z.output<typeof specSchema>;
export type EngineKind = Spec['engine']['kind'];
export type TraceSpec = Spec['trace'];
export type RequestMode = TraceSpec['request_mode'];
export type Slo = Spec['slo'];
export type FlagValue = z.output<typeof flagValue>;
export type Args = z.output<typeof args>;
export type Env = z.output<typeof env>;
