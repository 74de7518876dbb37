import type { MatrixResult } from '../matrix/result.js';
import type { MatrixOptions } from './matrix-messages.js';
import { measureMatrix } from './matrix.js';

/** Launches each candidate alone on a host, and searches its highest passing load on each window. */
export function compare(input: unknown, options: MatrixOptions = {}): Promise<MatrixResult> {
  return measureMatrix('compare', input, options);
}
