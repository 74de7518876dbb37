import { z } from 'zod';
import { positiveDuration } from '../duration.js';
import { flagValue } from './engine.js';
import { count, positive } from './numbers.js';

export const MAX_TRIALS = 200;

export const search = z.strictObject({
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
