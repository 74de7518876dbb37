import { z } from 'zod';
import { positiveDuration } from '../duration.js';
import { flagValue } from './engine.js';
import { count, positive } from './numbers.js';

export const MAX_TRIALS = 200;

const searchKeys = z.strictObject({
  space: z.record(z.string().min(1), z.array(flagValue).min(1)).optional(),
  sampling_u: z
    .tuple([z.number().nonnegative(), positive], 'expected the lowest and the highest load, such as [0, 0.5]')
    .optional(),
  /** In place of `sampling_u`: the load is this many conversations at once. */
  concurrency: z
    .tuple([count, count], 'expected the lowest and the highest concurrency, such as [1, 256]')
    .refine(([low, high]) => low <= high, 'the first bound must not be above the second')
    .optional(),
  max_probes: count.max(20).default(6),
  max_trials: count.max(MAX_TRIALS).default(12),
  /** The search stops once no trial is expected to raise the best score by this share. */
  min_gain: z.number().min(0).max(1, 'expected a share of at most 1: write 0.02 for 2%').default(0.007),
  max_gpu_hours: positive.optional(),
  max_duration: positiveDuration.optional(),
  max_parallel_trials: count.optional(),
  confirm: z.boolean().default(true),
  seed: z.number().int().default(0),
});

export const search = searchKeys.refine(({ sampling_u, concurrency }) => !sampling_u || !concurrency, {
  path: ['concurrency'],
  message: 'conflicts with search.sampling_u; remove one of the two',
});
