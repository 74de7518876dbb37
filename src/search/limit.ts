import type { Study } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { likelyLimit } from './aim.js';
import { bracketOf } from './bracket.js';
import { geometricMean, scoredWindows } from './score.js';

// A score is a load that passed. For comparing configs, what counts is where they would have begun to fail.

/** Per GPU, over the windows that its score counts. Null if one of them has no verdict. */
export function limitOf(study: Study, trial: Trial): number | null {
  const limits = scoredWindows(trial)
    .flat()
    .map((index) => limitAt(study, trial, index));
  return limits.length > 0 && limits.every((limit) => limit !== null) ? geometricMean(limits) : null;
}

/** Per GPU, in one measurement. */
export function limitAt({ spec }: Study, trial: Trial, measurement: number): number | null {
  const bracket = bracketOf(trial, measurement);
  // In a closed loop more load need not bring a higher rate.
  const rate = bracket.pass?.concurrency ? bracket.pass.request_rate : likelyLimit(bracket, spec.slo);
  return rate ? rate / trial.gpus : null;
}

/** How far above the trial's limit the twin's earlier prediction lay: 0.1 is 10% too high. Null if either is unknown. */
export function predictionError(study: Study, trial: Trial): number | null {
  const limit = trial.outcome === null || trial.failure ? null : limitOf(study, trial);
  return trial.predicted && limit ? significant(trial.predicted.request_rate_per_gpu / limit - 1, 3) : null;
}
