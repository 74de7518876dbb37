import type { MatrixResult } from '../matrix/result.js';
import type { MatrixOptions } from './matrix-messages.js';
import { measureMatrix } from './matrix.js';

/** Launches each recipe wherever the fleet has room, and measures it at each of its loads that has no answer yet. */
export function sweep(input: unknown, options: MatrixOptions = {}): Promise<MatrixResult> {
  return measureMatrix('sweep', input, options);
}
