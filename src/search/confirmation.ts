import type { Study } from '../study/study.js';
import type { TrialPlan } from '../study/trial.js';
import { hash32 } from '../support/random.js';
import { bracketOf } from './bracket.js';
import { paceOf, type PacedMeasurement } from './next-probe.js';
import { gainInterval, isClose } from './noise.js';
import { tuningBounds } from './plans.js';
import { ROUGH_REQUESTS } from './score.js';
import { type Candidate, leaderOf, type Scored, type Standings } from './standings.js';

/** Besides the winner and the baseline. */
const MAX_CONTENDERS = 1;
/** How many samples a finalist gets where its probes are much smaller than another's. Odd, as the median counts. */
const SAMPLES_IF_SMALL = 3;

/** The next finalist to measure again, on a fresh launch and another sample of the traffic. */
export function nextConfirmation(study: Study, standings: Standings): TrialPlan | null {
  const finalists = finalistsOf(study, standings);
  const next = finalists.find(({ candidate }) => !candidate.confirmation);
  if (!next) return null;
  const { trial } = next.candidate;
  const mostRequests = Math.max(...finalists.map(({ candidate }) => candidate.trial.score.requests));
  // Fewer GPUs carry fewer requests in a window; more samples make up for that, unless it is far behind anyway.
  const isSmall = trial.score.requests < Math.min(ROUGH_REQUESTS, mostRequests / 2);
  const couldWin = standings.candidates.every((other) => gainInterval(study, trial, other.trial)[1] >= 1);
  return {
    purpose: 'confirmation',
    reason: `confirms trial ${trial.id}, ${next.role}, on a fresh launch and another sample of the traffic`,
    config: trial.config,
    gpus: trial.gpus,
    alone: true,
    measurements: Array.from({ length: isSmall && couldWin ? SAMPLES_IF_SMALL : 1 }, (_, i) =>
      remeasure(study, trial, i),
    ),
    confirms: trial.id,
  };
}

function finalistsOf(study: Study, standings: Standings): { candidate: Candidate; role: string }[] {
  const { candidates, baseline } = standings;
  const [incumbent, ...others] = candidates;
  if (!incumbent) return [];
  const contenders = others
    .filter((other) => other !== baseline && isClose(study, other.trial, incumbent.trial))
    .slice(0, MAX_CONTENDERS);
  const leader = leaderOf(study, standings);
  return [
    { candidate: incumbent, role: 'the best so far' },
    ...others.filter((other) => other === baseline).map((candidate) => ({ candidate, role: 'the baseline' })),
    ...contenders.map((candidate) => ({ candidate, role: 'too close to the best to call' })),
    ...(leader ? [{ candidate: leader, role: 'now ahead of the confirmed scores' }] : []),
  ];
}

function remeasure(study: Study, trial: Scored, sample: number): PacedMeasurement {
  const { pass } = bracketOf(trial, 0);
  return {
    window: tuningBounds(study),
    // The same fresh samples for every finalist.
    seed: hash32('confirmation', study.spec.search.seed, sample) >>> 1,
    goal: pass ? { kind: 'find_max', start_u: pass.sampling_u } : { kind: 'find_max' },
    pace: pass ? paceOf(pass) : null,
  };
}
