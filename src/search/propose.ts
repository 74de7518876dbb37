import type { Decision } from '../study/result.js';
import type { History } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { timeSpent, trialsSpent } from './budget.js';
import { nextConfirmation } from './confirmation.js';
import { isIncurable } from './faults.js';
import { suggestions } from './neighbours.js';
import { baselinePlan, searchPlan } from './plans.js';
import { TIER } from './priorities.js';
import { isInFlight, isScored, type Standings, standingsOf } from './standings.js';

const WAIT: Decision = { kind: 'wait' };

/** The study's next step: the baseline, then the search, then confirmation. */
export function propose(history: History): Decision {
  const standings = standingsOf(history);
  if (!standings.baseline) return { kind: 'launch', plan: baselinePlan(history.study) };
  const inFlight = history.trials.filter(isInFlight);
  const isFull = inFlight.length >= (history.study.spec.search.max_parallel_trials ?? Infinity);
  const needsResult = standings.candidates.length === 0 || isInFlight(standings.baseline.trial);
  if (inFlight.length > 0 && (isFull || needsResult)) return WAIT;

  const fault = incurableFault(history, standings.baseline.trial);
  if (fault) return { kind: 'stop', reason: fault, failed: true };

  const searched = search(history, standings, inFlight);
  if (typeof searched !== 'string') return searched;
  // Finalists are chosen only once every result is in.
  if (inFlight.some((trial) => trial.purpose !== 'confirmation')) return WAIT;

  const confirmed = confirm(history, standings, searched);
  if (typeof confirmed !== 'string') return confirmed;
  return inFlight.length > 0 ? WAIT : stop(standings, confirmed);
}

/** A baseline that no move can cure ends the study, unless an operator's or another config does run. */
function incurableFault({ trials }: History, baseline: Trial): string | null {
  if (!isIncurable(baseline)) return null;
  const isCorrection = (trial: Trial): boolean =>
    trial.purpose === 'manual' &&
    trial.origin === null &&
    trial.outcome !== 'canceled' &&
    !isIncurable(trial);
  if (trials.some((trial) => isCorrection(trial) || (trial.origin === null && isScored(trial)))) return null;
  return `the baseline failed with ${baseline.failure?.kind}, which no move can cure: ${baseline.failure?.message}`;
}

/** The next config to try, or why the search is over. */
function search(history: History, standings: Standings, inFlight: Trial[]): Decision | string {
  const { study, budget } = history;
  if (study.spec.load) return 'the spec asks for one fixed load';
  if (budget.max_trials === 1 && !study.spec.search.confirm) return 'the spec asks for the baseline alone';
  const spent = trialsSpent(history);
  if (spent) return spent;

  let reason = 'no legal move is left that could do better';
  for (const next of suggestions(history, standings).sort((a, b) => a.priority - b.priority)) {
    // A long shot is not worth a launch while a result is coming that may change the incumbent.
    if (inFlight.length > 0 && next.priority >= TIER.long_shot) return WAIT;
    const plan = searchPlan(study, next.config, standings.candidates[0]?.trial, next.reason);
    const late = timeSpent(history, plan);
    if (!late) return { kind: 'launch', plan };
    reason = late;
  }
  return reason;
}

/** The next confirmation, or why the study is over. */
function confirm(history: History, standings: Standings, searchEnd: string): Decision | string {
  const { study } = history;
  const plan = study.spec.search.confirm && !study.spec.load ? nextConfirmation(study, standings) : null;
  if (!plan) return searchEnd;
  return timeSpent(history, plan)
    ? `${searchEnd}; the budget did not cover confirmation`
    : { kind: 'launch', plan };
}

function stop({ entries, baseline }: Standings, reason: string): Decision {
  const failure = baseline?.trial.failure;
  const nothingStarted = [...entries.values()].every(({ trial }) => trial.outcome === 'launch_failed');
  if (!failure || !nothingStarted) return { kind: 'stop', reason, failed: false };
  const cause = `the baseline failed with ${failure.kind}: ${failure.message}`;
  return { kind: 'stop', reason: `no config could be launched, and ${reason}; ${cause}`, failed: true };
}
