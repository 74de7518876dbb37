import type { Study } from '../study/study.js';
import { maxBy } from '../support/numbers.js';
import { heldOutGains, isLoss } from './held-out.js';
import { limitOf } from './limit.js';
import { scoreInterval } from './noise.js';
import { geometricMean } from './score.js';
import { type Candidate, isScored, perGpu, reported, type Standings } from './standings.js';

/** The weight of a large confirmation against all that the search knew of the config, which chose and so flatters it. */
const CONFIRMATION_WEIGHT = 0.55;
/** Against the twin, which has seen many samples, a confirmation of this many requests has half that weight. */
const HALF_WEIGHT_REQUESTS = 300;
/** What the search knew counts for no more than this many times the confirmation. */
const MOST_CREDIT = 1.2;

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

/** All the evidence on a config, as one score. It ranks finalists, and is never reported. */
export function merit(study: Study, candidate: Candidate): number {
  const { trial, confirmation } = candidate;
  if (!isScored(confirmation)) return scoreInterval(study, trial)[0];
  const { predicted, score, launches = [confirmation] } = reported(candidate);
  const fresh = geometricMean(launches.map((launch) => limitOf(study, launch) ?? perGpu(launch)));
  const before = predicted?.request_rate_per_gpu ?? limitOf(study, trial) ?? perGpu(trial);
  const weight =
    CONFIRMATION_WEIGHT * (predicted ? score.requests / (score.requests + HALF_WEIGHT_REQUESTS) : 1);
  return fresh ** weight * Math.min(before, MOST_CREDIT * fresh) ** (1 - weight);
}
