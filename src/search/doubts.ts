import type { Study } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { bracketOf, loadOf } from './bracket.js';
import { loadRange } from './load-range.js';
import { bracketWidth } from './noise.js';
import { tuningWindow } from './plans.js';
import { basisOf } from './score.js';
import { type Candidate, isInFlight, isRefuted, reported, type Scored, type Standings } from './standings.js';

/** A bracket wider than this ratio was left open for lack of probes. */
const WIDE_BRACKET = 1.3;

/** What a reader should know before trusting a reported score. `subject` names it. */
export function doubtsAboutScore(study: Study, candidate: Candidate, subject: string): string[] {
  const trial = reported(candidate);
  const { rough, requests, at_least } = trial.score;
  const ratio = Math.exp(bracketWidth(study, trial));
  const probe = basisOf(study, trial)?.probe;
  return [
    rough && `is rough: it rests on ${requests} requests. A longer window would sharpen it`,
    at_least && `is a lower bound: ${whyOpenAbove(study, trial)}`,
    ratio > WIDE_BRACKET &&
      `may be too low: the next load tried was ${significant(ratio, 2)}x as high. Raise search.max_probes`,
    probe?.verdict === 'fail' && `is the rate offered, not a rate sustained: ${probe.reason}`,
    trial !== candidate.confirmation &&
      !study.spec.load &&
      'is not confirmed on a fresh launch and sample, and may be a little high',
  ].flatMap((doubt) => (doubt ? [`${subject} ${doubt}.`] : []));
}

/** What the trials without a score leave open. */
export function doubtsAboutStudy(study: Study, { entries, baseline, candidates }: Standings): string[] {
  const doubts = [...entries.values()].filter(isRefuted).map(({ trial, confirmation }) => {
    const cause = confirmation?.failure?.kind ?? 'no load passed';
    return `Trial ${trial.id} cannot win: its confirmation failed (${cause}).`;
  });
  if (!baseline || isInFlight(baseline.trial) || candidates.some((other) => other === baseline))
    return doubts;
  if (candidates.length > 0) return [...doubts, 'The baseline has no score, so there is no gain to report.'];
  return [...doubts, ...doubtsAboutInfeasible(study, baseline.trial)];
}

function doubtsAboutInfeasible(study: Study, trial: Trial): string[] {
  const { fail } = bracketOf(trial, 0);
  if (trial.outcome !== 'infeasible' || !fail || study.spec.load) return [];
  const rate = significant(fail.request_rate, 3);
  const lightest = `The lightest load tried on the baseline was ${rate} req/s (${fail.requests} requests)`;
  return [`${lightest}. Trying less takes ${wayDown(study, loadOf(fail))}.`];
}

function wayDown(study: Study, load: number): string {
  if (load === study.spec.search.sampling_u?.[0]) return 'a lower search.sampling_u';
  const isBottom = load <= loadRange(study.spec, tuningWindow(study)).bottom;
  return isBottom ? 'a longer window or a lower time_scale' : 'a higher search.max_probes';
}

function whyOpenAbove(study: Study, trial: Scored): string {
  const load = basisOf(study, trial)?.probe.sampling_u ?? 0;
  if (load >= loadRange(study.spec, tuningWindow(study)).top) {
    return `the top of the load range (sampling_u ${load}) passed, so the config may carry more`;
  }
  return trial.probes.some((probe) => probe.verdict === 'void' && loadOf(probe) > load)
    ? 'probes at higher loads were void'
    : 'every load passed before search.max_probes ran out';
}
