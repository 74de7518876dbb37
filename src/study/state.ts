import { gatedAnswer } from '../quality/gate.js';
import { sum } from '../support/numbers.js';
import { RESULT_FORMAT, type StudyResult, type StudyState } from './result.js';
import type { Study } from './study.js';
import type { Trial } from './trial.js';

export function newState(study: Study, now: string): StudyState {
  const { max_trials, max_gpu_hours, max_duration } = study.spec.search;
  return {
    status: 'running',
    stop_reason: null,
    paused: false,
    finishing: false,
    started_at: now,
    ended_at: null,
    elapsed_s: 0,
    notes: [],
    budget: { max_trials, max_gpu_hours, max_duration },
    queued: [],
    trials: [],
    study,
  };
}

/** The state with what follows from it. */
export function resultOf(state: StudyState): StudyResult {
  const { spec } = state.study;
  return {
    format: RESULT_FORMAT,
    name: spec.name,
    simulated: spec.engine.kind === 'sim',
    ...gatedAnswer(state),
    gpu_seconds: sum(state.trials.filter(({ origin }) => !origin).map((trial) => trial.gpu_seconds)),
    ...stateOf(state),
  };
}

/** A result's state, without what follows from it. */
export function stateOf(result: StudyState): StudyState {
  const state = newState(result.study, result.started_at);
  const keys = Object.keys(state) as (keyof StudyState)[];
  return Object.assign(state, Object.fromEntries(keys.map((key) => [key, result[key]])));
}

export function nextTrialId(trials: Trial[]): number {
  return Math.max(0, ...trials.map(({ id }) => id)) + 1;
}

/** The trials with these ones added or replaced, by id. */
export function mergeTrials(trials: Trial[], changed: Trial[]): Trial[] {
  const byId = new Map([...trials, ...changed].map((trial) => [trial.id, trial]));
  return [...byId.values()].sort((a, b) => a.id - b.id);
}

/** The imported trials that the study does not have yet, numbered after those that it has. */
export function renumbered(imported: Trial[], { study, trials }: StudyState): Trial[] {
  const source = ({ id, origin, ended_at }: Trial): string =>
    JSON.stringify(
      origin ? [origin.study, origin.trial, origin.measured_at] : [study.spec.name, id, ended_at],
    );
  const idHere = new Map(trials.map((trial) => [source(trial), trial.id]));
  const unknown = imported.filter((trial) => !idHere.has(source(trial)));
  unknown.forEach((trial, index) => idHere.set(source(trial), nextTrialId(trials) + index));
  const newIds = new Map(imported.map((trial) => [trial.id, idHere.get(source(trial))!]));
  return unknown.map((trial) => ({
    ...trial,
    id: newIds.get(trial.id)!,
    confirms: trial.confirms && newIds.get(trial.confirms),
  }));
}
