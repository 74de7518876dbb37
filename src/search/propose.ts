import type { Config } from '../study/config.js';
import type { Decision } from '../study/result.js';
import type { History } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { type Belief, beliefOf } from './belief.js';
import { timeSpent, trialsSpent } from './budget.js';
import { nextConfirmation } from './confirmation.js';
import { isIncurable, isMemoryFault } from './faults.js';
import { favourites } from './favourite.js';
import { type Field, fieldOf } from './field.js';
import { fromGuides, type Suggestion, suggestions } from './neighbours.js';
import { baselinePlan, type Forecast, searchPlan } from './plans.js';
import { TIER } from './priorities.js';
import { isInFlight, isScored, type Standings, standingsOf } from './standings.js';

const WAIT: Decision = { kind: 'wait' };

/** The study's next step: the baseline, then the search, then confirmation. */
export function propose(history: History): Decision {
  const { study, trials, traffic } = history;
  const standings = standingsOf(history);
  if (!standings.baseline) {
    const forecast = forecastOf(beliefOf(study, trials, traffic), study.baseline);
    return { kind: 'launch', plan: baselinePlan(study, forecast) };
  }
  const inFlight = trials.filter(isInFlight);
  const isFull = inFlight.length >= (study.spec.search.max_parallel_trials ?? Infinity);
  const needsResult = standings.candidates.length === 0 || isInFlight(standings.baseline.trial);
  if (inFlight.length > 0 && (isFull || needsResult)) return WAIT;

  const fault = incurableFault(history, standings.baseline.trial);
  if (fault) return { kind: 'stop', reason: fault, failed: true };

  const field = fieldOf(history, standings);
  const fitted = beliefOf(study, trials, traffic);
  const belief = fitted?.isTrusted ? fitted : null;
  // Confirmation, once begun, is finished before the search is asked again.
  const begun = trials.at(-1)?.purpose === 'confirmation' && confirm(history, field, belief, '');
  if (begun && typeof begun !== 'string') return begun;

  const searched = search(history, field, belief);
  if (typeof searched !== 'string') return searched;
  // Finalists are chosen only once every result is in.
  if (inFlight.some((trial) => trial.purpose !== 'confirmation')) return WAIT;

  const confirmed = confirm(history, field, belief, searched);
  if (typeof confirmed !== 'string') return confirmed;
  return inFlight.length > 0 ? WAIT : stop(standings, confirmed);
}

function forecastOf(belief: Belief | null, config: Config): Forecast | undefined {
  const estimate = belief?.estimate(config);
  return estimate ? belief?.forecast(estimate) : undefined;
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
function search(history: History, field: Field, belief: Belief | null): Decision | string {
  const { study, budget } = history;
  if (study.spec.load) return 'the spec asks for one fixed load';
  if (budget.max_trials === 1 && !study.spec.search.confirm) return 'the spec asks for the baseline alone';
  const spent = trialsSpent(history);
  if (spent) return spent;

  const options = optionsOf(field, belief);
  if (typeof options === 'string') return options;
  let reason = 'no legal move is left that could do better';
  for (const next of options) {
    // A long shot is not worth a launch while a result is coming that may change the incumbent.
    if (history.trials.some(isInFlight) && next.priority >= TIER.long_shot) return WAIT;
    const plan = searchPlan(
      study,
      next.config,
      field.candidates[0]?.trial,
      next.reason,
      forecastOf(belief, next.config),
    );
    const late = timeSpent(history, plan);
    if (!late) return { kind: 'launch', plan };
    reason = late;
  }
  return reason;
}

/** Another study's winner goes first. Then the twin chooses, and diagnosis where the twin cannot. */
function optionsOf(field: Field, belief: Belief | null): Suggestion[] | string {
  const failure = field.candidates.length === 0 ? field.baseline?.trial.failure : null;
  // The twin knows nothing of what an engine refuses, or dies of, beyond its memory.
  const needsCure = failure && !isMemoryFault(failure.kind);
  const chosen = belief && !needsCure && fromGuides(field).length === 0 ? favourites(field, belief) : null;
  return chosen ?? suggestions(field);
}

/** The next confirmation, or why the study is over. */
function confirm(
  history: History,
  field: Field,
  belief: Belief | null,
  searchEnd: string,
): Decision | string {
  const { study } = history;
  const plan = study.spec.search.confirm && !study.spec.load ? nextConfirmation(field, belief) : null;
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
