import { parseCompare } from '../compare/spec.js';
import { parseSweep } from '../sweep/spec.js';
import type { Matrix, MatrixKind } from './matrix.js';

/** Throws an InputError with every problem. */
export function parseMatrix(kind: MatrixKind, input: unknown): Matrix {
  return kind === 'compare' ? parseCompare(input) : parseSweep(input);
}
