import type { Study } from '../study/study.js';
import { maxBy } from '../support/numbers.js';
import { heldOutGains, isLoss } from './held-out.js';
import { limitOf } from './limit.js';
import { scoreInterval } from './noise.js';
import { type Candidate, isScored, perGpu, type Standings } from './standings.js';

/** The weight of a config's confirmation against all that the search knew of it, which chose it and so flatters it. */
const CONFIRMATION_WEIGHT = 0.55;

/**
 * The incumbent until a confirmation has a score. From then on a score that was not confirmed is likely too high, and
 * competes with the low end of its interval; and not at all once a finalist has lost on held-out windows.
 */
export function leaderOf(study: Study, standings: Standings): Candidate | undefined {
  const { candidates } = standings;
  const confirmed = candidates.filter(({ confirmation }) => isScored(confirmation));
  if (confirmed.length === 0) return candidates[0];
  const holding = confirmed.filter((candidate) => !losesOnHeldOut(study, standings, candidate));
  const field = holding.length < confirmed.length && holding.length > 0 ? holding : candidates;
  return maxBy(field, (candidate) => merit(study, candidate));
}

/** To a baseline that could be deployed in its place. */
export function losesOnHeldOut(study: Study, { reference }: Standings, { confirmation }: Candidate): boolean {
  if (reference?.disqualified !== undefined) return false;
  return isLoss(heldOutGains(study, confirmation, reference?.confirmation));
}

function merit(study: Study, { trial, confirmation }: Candidate): number {
  if (!isScored(confirmation)) return scoreInterval(study, trial)[0];
  const before = confirmation.predicted?.request_rate_per_gpu ?? limitOf(study, trial) ?? perGpu(trial);
  const fresh = limitOf(study, confirmation) ?? perGpu(confirmation);
  return fresh ** CONFIRMATION_WEIGHT * before ** (1 - CONFIRMATION_WEIGHT);
}
