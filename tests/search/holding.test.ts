import { describe, expect, test } from '@jest/globals';
import { answer } from '../../src/search/answer.js';
import { whyNotLaunch } from '../../src/search/field.js';
import { contextOf, loadRange } from '../../src/search/load-range.js';
import { legalNeighbours } from '../../src/search/neighbours.js';
import { propose } from '../../src/search/propose.js';
import { measurementScore } from '../../src/search/score.js';
import { specSchema } from '../../src/spec/schema.js';
import { MAX_REQUESTS } from '../../src/workload/size.js';
import { add, carrying, configOf, historyOf, runStudy, studyOf, TP, WINDOW } from './support.js';

const at = (start_s) => ({ ...WINDOW, start_s });

function modes(names, { windows = [WINDOW], held_out = [], ...options } = {}) {
  const study = studyOf({ args: { mode: 'a' }, space: { mode: [...names] }, ...options });
  return historyOf({ ...study, trace: { ...study.trace, windows, held_out } });
}

/** Each mode's capacity on the windows that start at 0, 600 and 1200 s. */
const byWindow =
  (capacities) =>
  ({ config }) =>
  (rate, plan) =>
    carrying(capacities[config.args.mode][plan.window.start_s / 600])(rate, plan);
const confirmations = (history) => history.trials.filter((trial) => trial.purpose === 'confirmation');

describe('held-out windows', () => {
  const run = (capacities) => {
    const history = modes(Object.keys(capacities), { held_out: [at(600), at(1200)] });
    runStudy(history, byWindow(capacities));
    return { ...answer(history), history };
  };

  test('are seen only by confirmations, for three probes at most, and give a gain of their own', () => {
    const { best, held_out, history } = run({ a: [8, 8, 2], b: [16, 12, 4] });
    expect(best.args.mode).toBe('b');
    expect(best.request_rate).toBeGreaterThan(15);
    expect(held_out.map(({ window, ratio }) => [window.start_s, Math.round(2 * ratio) / 2])).toEqual([
      [600, 1.5],
      [1200, 2],
    ]);
    for (const { purpose, probes } of history.trials) {
      const count = probes.filter((probe) => probe.window.start_s === 1200).length;
      expect(count).toBeLessThanOrEqual(purpose === 'confirmation' ? 3 : 0);
    }
  });

  test.each([
    [7, 7],
    [16, 4],
  ])('a winner that carries %s and %s there, against 8, is not recommended', (...there) => {
    const { best, doubts } = run({ a: [8, 8, 8], b: [16, ...there] });
    expect(best.args.mode).toBe('a');
    expect(doubts[0]).toMatch(/^Trial 2 cannot win: on held-out windows/);
  });

  test('cost nothing when the baseline has no rival', () => {
    expect(confirmations(run({ a: [8, 8, 8], b: [2, 2, 2] }).history)[0].measurements).toHaveLength(1);
  });
});

test('with several tuning windows the score is their geometric mean, and a loss on one can be outweighed', () => {
  const history = modes('abcd', { windows: [at(0), at(600)] });
  runStudy(history, byWindow({ a: [8, 8], b: [12, 4], c: [7, 24], d: [3, 3] }));
  const { best } = answer(history);
  expect(best.args.mode).toBe('c');
  expect(best.request_rate / Math.sqrt(7 * 24)).toBeCloseTo(0.96, 1);
  const [, , mixed, loser] = history.trials;
  expect(measurementScore(contextOf(history.study), mixed, 1).request_rate / 24).toBeCloseTo(0.96, 1);
  expect([loser.outcome, loser.probes.length]).toEqual(['outraced', 2]);
});

test.each(['search', 'confirmation'])(
  'a config whose %s trial is disqualified gives way to the next best',
  (when) => {
    const history = modes('abc');
    for (let next; (next = propose(history)).kind === 'launch';) {
      const { config, purpose } = next.plan;
      const trial = add(history, next.plan, carrying({ a: 8, b: 12, c: 20 }[config.args.mode]));
      if (config.args.mode === 'c' && purpose === when) trial.disqualified = 'its answers were wrong';
    }
    const { best, doubts } = answer(history);
    expect(best).toMatchObject({ args: { mode: 'b' }, confirmed: true });
    expect(doubts).toEqual(['Trial 3 cannot win: its answers were wrong.']);
  },
);

test('a disqualified baseline still gives the gain, but is never recommended', () => {
  const history = modes('ab');
  runStudy(history, () => carrying(8), 1);
  history.trials[0].disqualified = 'it logged errors';
  runStudy(history, () => carrying(8));
  expect(answer(history)).toMatchObject({ best: { args: { mode: 'b' } }, gain: { within_noise: true } });
});

test('a likely gain that one unlucky launch hides is measured again, in pairs', () => {
  const history = modes('ab');
  const launches = [12.5, 10.5, 12.5, 12.5];
  runStudy(history, ({ config }) => carrying(config.args.mode === 'a' ? 10 : launches.shift()));
  expect(
    confirmations(history)
      .map((trial) => trial.args.mode)
      .join(''),
  ).toMatch(/^(ba){2,3}$/);
  const { best, gain } = answer(history);
  expect([best.args.mode, gain.within_noise]).toEqual(['b', false]);
  expect(best.request_rate).toBeLessThan(12);
});

describe('with three probes', () => {
  test('a confirmation that fails twice near its known load stays near it', () => {
    const history = modes('ab', { search: { max_probes: 3 } });
    runStudy(history, ({ config, purpose }) =>
      carrying(config.args.mode === 'b' ? 18 : purpose === 'confirmation' ? 9 : 10.2),
    );
    const { gain } = answer(history);
    expect(gain.ratio).toBeLessThan(3.2);
    expect(gain.interval[0]).toBeLessThan(2);
    expect(gain.interval[1]).toBeGreaterThan(2);
  });

  test('a score with a wide bracket is rough, and its interval spans the bracket', () => {
    const cliff = (rate, plan) => (rate > 2 ? carrying(rate / 1.01)(rate, plan) : {});
    const history = modes('a', { search: { max_probes: 3, confirm: false }, window: WINDOW });
    runStudy(history, () => cliff);
    const { best } = answer(history);
    expect(best.request_rate).toBeLessThan(1);
    expect(best.rough).toBe(true);
    expect(best.interval[1]).toBeGreaterThan(2);
  });
});

test("a race's lead-in is built at the incumbent's pace, not an idle engine's", () => {
  const history = modes('ab');
  runStudy(history, () => carrying(8), 2);
  expect(history.trials[1].probes[0].pace).toEqual({ ttft_ms: 100, tpot_ms: 20 });
});

test('no range of loads asks for more requests than a probe can plan', () => {
  const { spec } = studyOf({ search: { sampling_u: [0, 1e6] } });
  expect(loadRange(spec, WINDOW).top * WINDOW.requests).toBeLessThanOrEqual(MAX_REQUESTS);
});

describe('concurrency as the load', () => {
  /** The rate levels off, and the SLO holds up to `most` conversations. */
  const closedLoop =
    (most) =>
    (_, { concurrency }) => {
      const requests = Math.round((6000 * concurrency) / (concurrency + 20));
      const misses = { tpot: concurrency > most ? requests / 2 : 0 };
      return { requests, misses, pressure: { ttft: null, tpot: concurrency / most } };
    };

  test.each([1, 3, 40])('finds the most of %s in whole numbers, and scores the achieved rate', (most) => {
    const history = modes('ab', { search: { concurrency: [1, 256], max_probes: 8 } });
    runStudy(history, ({ config }) => closedLoop(config.args.mode === 'a' ? most : 3 * most));
    const probes = history.trials.flatMap((trial) => trial.probes);
    expect(probes.filter((p) => !Number.isInteger(p.concurrency) || p.sampling_u !== 1)).toEqual([]);
    const { best, baseline } = answer(history);
    expect(best.args.mode).toBe('b');
    expect(baseline.request_rate / ((10 * most) / (most + 20))).toBeCloseTo(0.98, 1);
  });

  test('a fixed one is one whole probe', () => {
    const history = modes('a', { load: { concurrency: 32 } });
    runStudy(history, () => closedLoop(40));
    expect(history.trials[0].probes).toMatchObject([{ concurrency: 32, sampling_u: 1, early_stop: 'never' }]);
  });

  test.each([
    { concurrency: [8, 4] },
    { concurrency: [1.5, 4] },
    { concurrency: [1, 4], sampling_u: [0, 1] },
  ])('%j is refused', (search) =>
    expect(specSchema.shape.search.safeParse(search).error.issues[0].path[0]).toBe('concurrency'),
  );
});

test('a config may be launched only if it is new, legal and in the space', () => {
  const history = historyOf(studyOf({ args: { [TP]: 2 }, space: { [TP]: [1, 2, 3, 4], mode: ['x'] } }));
  runStudy(history, () => carrying(8), 1);
  const why = (changes) => whyNotLaunch(history, configOf(history.study, changes));
  expect(why({})).toMatch(/config of trial 1/);
  expect(why({ [TP]: 8 })).toMatch(/leaves the space: tensor-parallel-size 2 -> 8/);
  expect(why({ other: 1 })).toMatch(/leaves the space/);
  expect(why({ [TP]: 3 })).toMatch(/does not divide/);
  expect(legalNeighbours(history).map(({ config }) => whyNotLaunch(history, config))).toEqual([
    null,
    null,
    null,
  ]);
});
