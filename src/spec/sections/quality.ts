import { z } from 'zod';
import { positiveDuration } from '../duration.js';
import { env } from './engine.js';

function hasOneGroup(pattern: string): boolean {
  try {
    return new RegExp(`${pattern}|`).exec('')?.length === 2;
  } catch {
    return false;
  }
}

const score = z.union(
  [
    z.strictObject({ key: z.string().min(1) }),
    z.strictObject({
      pattern: z
        .string()
        .refine(hasOneGroup, 'expected a regular expression with one group, around the score'),
    }),
  ],
  'expected { key: a.dotted.key } for a JSON result, or { pattern: "acc: ([0-9.]+)" } for printed output',
);

const evaluation = z.strictObject({
  name: z.string().regex(/^[A-Za-z0-9][\w.-]{0,49}$/, 'use up to 50 letters, digits, ".", "_" and "-"'),
  command: z.array(z.string(), 'expected a list of words; no shell reads it').min(1),
  env: env.prefault({}),
  cwd: z.string().min(1).optional(),
  score,
  /** How far the winner's score may fall short of the baseline's, in the score's own unit. */
  tolerance: z.number().nonnegative(),
  lower_is_better: z.boolean().default(false),
  timeout: positiveDuration.default(4 * 3600),
});

/** Evaluations that the winner must pass against the baseline. */
export const quality = z
  .array(evaluation)
  .min(1)
  .max(10)
  .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'two evaluations have one name');

export type EvaluationSpec = z.output<typeof evaluation>;
