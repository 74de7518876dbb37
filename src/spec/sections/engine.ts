import { z } from 'zod';
import { positiveDuration } from '../duration.js';

export const ENGINE_KINDS = ['vllm', 'llama.cpp', 'sim'] as const;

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

export const engine = z.strictObject({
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
