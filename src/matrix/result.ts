import { type Comparison, comparisonOf } from '../compare/answer.js';
import { RESULT_FORMAT, type StudyResult } from '../study/result.js';
import { sum } from '../support/numbers.js';
import { type Frontier, frontierOf } from '../sweep/answer.js';
import type { MatrixState } from './state.js';

interface Stored extends MatrixState {
  format: typeof RESULT_FORMAT;
  /** The engine is `sim`: no figure here was measured on real hardware. */
  simulated: boolean;
  /** Of all of `trials`. */
  gpu_seconds: number;
}

export type CompareResult = Stored & Comparison & { kind: 'compare' };
export type SweepResult = Stored & Frontier & { kind: 'sweep' };

/** `summary.json` and the workflow's result. Every report is drawn from it. */
export type MatrixResult = CompareResult | SweepResult;

/** Whatever has a name in the store. */
export type AnyResult = StudyResult | MatrixResult;
export type Kind = 'study' | MatrixResult['kind'];

export const KIND_NAMES: Record<Kind, string> = { study: 'study', compare: 'comparison', sweep: 'sweep' };

export function isMatrixResult(result: AnyResult): result is MatrixResult {
  return 'kind' in result;
}

export function kindOf(result: AnyResult): Kind {
  return isMatrixResult(result) ? result.kind : 'study';
}

/** The state with what follows from it. */
export function matrixResultOf(state: MatrixState): MatrixResult {
  const stored: Stored = {
    ...state,
    format: RESULT_FORMAT,
    simulated: state.rows.some(({ engine }) => engine.kind === 'sim'),
    gpu_seconds: sum(state.trials.map((trial) => trial.gpu_seconds)),
  };
  return state.kind === 'compare'
    ? { ...stored, kind: 'compare', ...comparisonOf(state) }
    : { ...stored, kind: 'sweep', ...frontierOf(state) };
}
