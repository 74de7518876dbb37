import type { Study } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { bracketOf, loadOf } from './bracket.js';
import { heldOutGains } from './held-out.js';
import { losesOnHeldOut } from './leader.js';
import { contextOf, factsOf, searchedRange } from './load-range.js';
import { bracketWidth } from './noise.js';
import { tuningWindow } from './plans.js';
import { basesOf, ROUGH_REQUESTS, WIDE_BRACKET } from './score.js';
import {
  type Candidate,
  type Entry,
  isInFlight,
  isRefuted,
  isScored,
  reported,
  type Scored,
  type Standings,
} from './standings.js';

/** What a reader should know before trusting a reported score. `subject` names it. */
export function doubtsAboutScore(study: Study, candidate: Candidate, subject: string): string[] {
  const trial = reported(candidate);
  const { requests, at_least } = trial.score;
  const ratio = Math.exp(bracketWidth(study, trial));
  const probe = basesOf(study, trial)[0]?.probe;
  return [
    requests < ROUGH_REQUESTS &&
      `is rough: it rests on ${requests} requests. A longer window would sharpen it`,
    at_least && `is a lower bound: ${whyOpenAbove(study, trial)}`,
    ratio > WIDE_BRACKET &&
      `may be too low: the next load tried was ${significant(ratio, 2)}x as high. Raise search.max_probes`,
    probe?.verdict === 'fail' && `is the rate offered, not a rate sustained: ${probe.reason}`,
    !isScored(candidate.confirmation) &&
      !study.spec.load &&
      'is not confirmed on a fresh launch and sample, and may be a little high',
  ].flatMap((doubt) => (doubt ? [`${subject} ${doubt}.`] : []));
}

/** What the trials without a score leave open. */
export function doubtsAboutStudy(study: Study, standings: Standings): string[] {
  const { entries, baseline, reference, candidates } = standings;
  const doubts = [...entries.values()].flatMap((entry) => {
    const cause = whyOut(study, standings, entry);
    return cause === undefined ? [] : [`Trial ${entry.trial.id} cannot win: ${cause}.`];
  });
  if (!baseline || isInFlight(baseline.trial) || reference) return doubts;
  if (candidates.length > 0) return [...doubts, 'The baseline has no score, so there is no gain to report.'];
  return [...doubts, ...doubtsAboutInfeasible(study, baseline.trial)];
}

function whyOut(study: Study, standings: Standings, entry: Entry): string | undefined {
  const { confirmation, disqualified } = entry;
  if (disqualified !== undefined) return disqualified.replace(/\.$/, '');
  if (isRefuted(study, entry))
    return `its confirmation failed (${confirmation?.failure?.kind ?? 'no load passed'})`;
  const candidate = standings.candidates.find((other) => other === entry);
  if (!candidate || !losesOnHeldOut(study, standings, candidate)) return undefined;
  const gains = heldOutGains(study, confirmation, standings.reference?.confirmation);
  return `on held-out windows it carried ${gains.map(({ ratio }) => `${ratio}x`).join(' and ')} the baseline's load`;
}

function doubtsAboutInfeasible(study: Study, trial: Trial): string[] {
  const { fail } = bracketOf(trial, 0);
  if (trial.outcome !== 'infeasible' || !fail || study.spec.load) return [];
  const rate = significant(fail.request_rate, 3);
  const lightest = `The lightest load tried on the baseline was ${rate} req/s (${fail.requests} requests)`;
  return [`${lightest}. Trying less takes ${wayDown(study, loadOf(fail))}.`];
}

function wayDown(study: Study, load: number): string {
  if (load === study.spec.search[axisOf(study)]?.[0]) return `a lower search.${axisOf(study)}`;
  const isBottom = load <= searchedRange(study.spec, tuningWindow(study)).bottom;
  return isBottom ? 'a longer window or a lower time_scale' : 'a higher search.max_probes';
}

function whyOpenAbove(study: Study, trial: Scored): string {
  const { probe } = basesOf(study, trial).find(({ fail }) => !fail) ?? {};
  const load = probe ? loadOf(probe) : 0;
  if (
    load >=
    searchedRange(study.spec, probe ? factsOf(contextOf(study), probe.window) : tuningWindow(study)).top
  ) {
    return `the top of the load range (${axisOf(study)} ${load}) passed, so the config may carry more`;
  }
  const goal = trial.measurements[0]?.goal;
  if (goal?.kind !== 'fixed' && goal?.coarse) return 'the search left its exact limit to confirmation';
  return trial.probes.some((probe) => probe.verdict === 'void' && loadOf(probe) > load)
    ? 'probes at higher loads were void'
    : 'every load passed before search.max_probes ran out';
}

function axisOf({ spec }: Study): 'concurrency' | 'sampling_u' {
  return spec.search.concurrency ? 'concurrency' : 'sampling_u';
}
