import { z } from 'zod';
import { positiveDuration } from '../duration.js';
import { count } from './numbers.js';

export const ENGINE_KINDS = ['vllm', 'sglang', 'trtllm', 'trtllm-dynamo', 'llama.cpp', 'sim'] as const;
/** In the order in which their processes are listed and given GPUs. */
export const ROLE_NAMES = ['server', 'prefill', 'decode', 'router'] as const;
export const MAX_REPLICAS = 64;

/** A flag's value. `true` is a bare flag; `null` leaves the flag out; a map is passed as JSON. */
export const flagValue = z.json();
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

const command = z
  .array(z.string(), 'expected a list of words, such as [vllm, serve]; no shell reads it')
  .min(1);

const role = z
  .strictObject({
    replicas: count.max(MAX_REPLICAS).default(1),
    command: command.optional(),
    args: args.prefault({}),
    env: env.prefault({}),
  })
  .optional();

/** Counts one of `log`, `file` and `metric`, over the processes of a role or of all roles. */
const counter = z.strictObject({
  name: z.string().regex(/^[A-Za-z][\w .-]{0,59}$/, 'use up to 60 letters, digits, spaces, ".", "_" and "-"'),
  role: z.enum(ROLE_NAMES).optional(),
  log: z.string().min(1).optional(),
  file: z.string().min(1).optional(),
  metric: z.string().min(1).optional(),
  where: z.record(z.string().min(1), z.union([z.string(), z.number(), z.boolean()])).optional(),
  sum: z.string().min(1).optional(),
  at_least: z.number().optional(),
  at_most: z.number().optional(),
  never: z.literal(true).optional(),
});
export type CounterSpec = z.output<typeof counter>;

export const engine = z.strictObject({
  kind: z.enum(ENGINE_KINDS),
  command: command.optional(),
  args: args.prefault({}),
  env: env.prefault({}),
  roles: z.strictObject({ server: role, prefill: role, decode: role, router: role }).optional(),
  image: z
    .string()
    .regex(/^\w[\w.:/@-]*$/, 'expected a container image, such as vllm/vllm-openai:v0.11.0')
    .optional(),
  docker_args: z.array(z.string(), 'expected a list of words, such as [--volume, /data:/data]').optional(),
  counters: z.array(counter).max(32).optional(),
  revision: z.string().optional(),
  ready_timeout: positiveDuration.default(3600),
});
