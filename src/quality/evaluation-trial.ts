import type { TrialPlan } from '../study/plan.js';

/** A trial that replays nothing runs the spec's evaluations instead. */
export function isEvaluation({ measurements }: Pick<TrialPlan, 'measurements'>): boolean {
  return measurements.length === 0;
}
