import { expect, test } from '@jest/globals';
import { baselinePlan, searchPlan } from '../../src/search/plans.js';
import { earlierBaselines, seedTrials } from '../../src/study/reuse.js';
import { newState, renumbered, resultOf } from '../../src/study/state.js';
import { add, carrying, configOf, historyOf, SEQS, studyOf, TP } from '../search/support.js';

const space = { [TP]: [1, 2], [SEQS]: [64, 256] };
const studyNamed = (name, fields = {}) => {
  const study = studyOf({ args: { [TP]: 1, [SEQS]: 64 }, space, ...fields });
  return { ...study, spec: { ...study.spec, name } };
};

/** A baseline, a winner on two GPUs, and a config that lost its race. */
function earlier() {
  const study = studyNamed('earlier');
  const history = historyOf(study);
  const baseline = add(history, baselinePlan(study), carrying(1));
  const winner = add(history, searchPlan(study, configOf(study, { [TP]: 2 }), baseline, ''), carrying(6));
  add(history, searchPlan(study, configOf(study, { [SEQS]: 256 }), winner, ''), carrying(0.5));
  for (const trial of history.trials) trial.ended_at = `2027-01-01T00:00:0${trial.id}Z`;
  return resultOf({ ...newState(study, ''), trials: history.trials });
}

const seeded = (source, into, fresh = false) =>
  resultOf({ ...newState(into, ''), trials: seedTrials(source, into, fresh).trials });

test("an earlier study's winner wins again, unless its confirmation crashed", () => {
  const source = earlier();
  expect(seeded(source, studyNamed('next')).best.trial).toBe(2);
  const failure = { kind: 'out_of_memory', message: '', log_lines: [], was_healthy: true };
  const crash = { id: 4, purpose: 'confirmation', confirms: 2, outcome: 'crashed', score: null, failure };
  source.trials.push({ ...source.trials[1], ...crash });
  expect(seeded(source, studyNamed('next')).best.trial).toBe(1);
});

test("a config outside the new study's space or GPUs only guides it", () => {
  const narrow = studyNamed('next', { space: { [SEQS]: [64, 256] } });
  const small = { ...studyNamed('next'), hardware: { ...narrow.hardware, gpus: 1 } };
  for (const [into, field] of [
    [narrow, 'search.space'],
    [small, 'hardware.gpus'],
  ]) {
    const { trials, best } = seeded(earlier(), into);
    expect([trials[1].origin.differs, best.trial]).toEqual([[field], 1]);
  }
});

test('the baseline is left to be measured if it only lost a race, or if it must be fresh', () => {
  const ids = ({ trials }) => trials.map(({ id }) => id);
  expect(ids(seeded(earlier(), studyNamed('next', { args: { [TP]: 1, [SEQS]: 256 } })))).toEqual([1, 2]);
  expect(ids(seeded(earlier(), studyNamed('next'), true))).toEqual([2, 3]);
});

test('a trial that was cut short is neither imported nor reused', () => {
  const [source, into] = [earlier(), studyNamed('next')];
  expect(earlierBaselines([source], into, source.trials[0])).toMatchObject([{ differs: [] }]);
  source.trials[0].cut_short = true;
  expect(earlierBaselines([source], into, source.trials[0])).toEqual([]);
  expect(seeded(source, into).baseline).toBeNull();
});

test('a study does not import its own trials, and imported confirmations follow their trials', () => {
  const source = earlier();
  const next = seeded(source, studyNamed('next'));
  next.trials.push({ ...source.trials[1], id: 7, purpose: 'confirmation', confirms: 2, ended_at: 'later' });
  const back = renumbered(seedTrials(next, source.study, false).trials, source);
  expect(back).toMatchObject([{ id: 4, confirms: 2, origin: { study: 'next', trial: 7 } }]);
});
