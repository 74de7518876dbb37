import { expect, test } from '@jest/globals';
import { answer } from '../../src/search/answer.js';
import { carrying, historyOf, runStudy, studyOf, TP } from './support.js';

/** A study of configs named a (the baseline), b and c, with each one's capacity in the search and in confirmation. */
function finished(searched, confirmed = {}, search = {}) {
  const history = historyOf(studyOf({ args: { mode: 'a' }, space: { mode: Object.keys(searched) }, search }));
  runStudy(history, ({ purpose, config }) => {
    const fate = (purpose === 'confirmation' && confirmed[config.args.mode]) || searched[config.args.mode];
    return typeof fate === 'number' ? carrying(fate) : fate;
  });
  const confirmations = history.trials.filter((trial) => trial.purpose === 'confirmation');
  return {
    ...answer(history),
    history,
    confirmations,
    confirmed: confirmations.map((trial) => trial.args.mode),
  };
}

test('an empty history has no answer', () => {
  expect(answer(historyOf(studyOf()))).toEqual({
    best: null,
    baseline: null,
    gain: null,
    changes: [],
    doubts: [],
  });
});

test('the winner and the baseline are measured again, alone, on another sample, from their known load and pace', () => {
  const { history, confirmations } = finished({ a: 8, b: 16, c: 4 });
  expect(confirmations).toMatchObject([
    { confirms: 2, alone: true },
    { confirms: 1, alone: true },
  ]);
  for (const { confirms, probes } of confirmations) {
    const original = history.trials[confirms - 1];
    expect(probes[0].request_rate).toBeCloseTo(original.score.request_rate, 3);
    expect(probes[0].seed).not.toBe(original.probes[0].seed);
    expect(probes[0].pace).toEqual({ ttft_ms: 100, tpot_ms: 20 });
    expect(probes).toHaveLength(2);
  }
});

test('scores come from the confirmations, with intervals that hold the truth', () => {
  const { best, baseline, gain, changes, doubts } = finished({ a: 8, b: 16 }, { b: 14 });
  expect(best).toMatchObject({ trial: 2, confirmed: true, command: expect.stringContaining('--mode b') });
  expect(best.request_rate).toBeLessThanOrEqual(14);
  expect(gain.ratio).toBeCloseTo(best.request_rate_per_gpu / baseline.request_rate_per_gpu, 2);
  for (const [{ interval }, truth] of [
    [best, 14],
    [baseline, 8],
    [gain, 14 / 8],
  ]) {
    expect(interval[0]).toBeLessThan(truth);
    expect(interval[1]).toBeGreaterThan(truth);
  }
  expect(changes).toEqual([{ knob: 'args.mode', from: 'a', to: 'b' }]);
  expect(doubts).toEqual([]);
});

test('a challenger that was too close to call is confirmed, and can win', () => {
  const narrowly = (rate) => (rate > 0.48 ? { misses: { tpot: Math.ceil(0.06 * 600 * rate) } } : {});
  const { best, confirmed, history } = finished({ a: 0.25, b: 0.5, c: narrowly }, { b: 0.42, c: 0.55 });
  expect(history.trials[2].probes[0].verdict).toBe('fail');
  expect(confirmed).toEqual(['b', 'a', 'c']);
  expect(best.args.mode).toBe('c');
});

test('a winner that crashes in confirmation gives way to the next best', () => {
  const { best, doubts } = finished({ a: 8, b: 12, c: 20 }, { c: { crash: 'out_of_memory' } });
  expect(best).toMatchObject({ args: { mode: 'b' }, confirmed: true });
  expect(doubts).toEqual(['Trial 3 cannot win: its confirmation failed (out_of_memory).']);
});

test('a winner whose score collapses in confirmation gives way too', () => {
  expect(finished({ a: 8, b: 14, c: 20 }, { c: 10 }).best).toMatchObject({
    args: { mode: 'b' },
    confirmed: true,
  });
});

test.each(['canceled', { launch: 'gpu_busy' }])(
  'a confirmation that ends as %j leaves the winner unconfirmed',
  (fate) => {
    const { best, doubts } = finished({ a: 8, b: 16 }, { b: fate });
    expect(best).toMatchObject({ args: { mode: 'b' }, confirmed: false });
    expect(doubts).toEqual([expect.stringContaining('not confirmed')]);
  },
);

test('a gain within noise recommends the baseline', () => {
  const { best, gain, changes, doubts } = finished({ a: 0.5, b: 0.56 });
  expect([best.trial, gain.within_noise, changes]).toEqual([1, true, []]);
  expect(doubts[0]).toMatch(/^Trial 2 scored .* within noise/);
});

test.each([
  [/rough: it rests on \d+ requests/, 0.1, {}],
  [/top of the load range/, 99, { sampling_u: [0, 1] }],
  [/every load passed before search.max_probes/, 99, { max_probes: 1, confirm: false }],
  [/may be too low/, 0.5, { max_probes: 2, confirm: false }],
])('doubts say %s', (words, capacity, search) => {
  expect(finished({ a: capacity }, {}, search).doubts.join('\n')).toMatch(words);
});

test('a finalist on fewer GPUs gets more samples, so that both scores rest on as many requests', () => {
  const history = historyOf(studyOf({ args: { [TP]: 4 }, space: { [TP]: [1, 4] } }));
  runStudy(history, ({ gpus }) => carrying(gpus === 1 ? 0.2 : 0.6));
  const { best, baseline } = answer(history);
  expect(best.gpus).toBe(1);
  expect(best.requests / baseline.requests).toBeCloseTo(1, 0);
  expect(new Set(history.trials[2].probes.map((probe) => probe.seed)).size).toBe(3);
});

test('a baseline whose search ended on a pass lends no gain to a config that is just as good', () => {
  const options = { args: { mode: 'a' }, space: { mode: ['a', 'b'] } };
  const cutShort = historyOf(studyOf({ ...options, search: { max_probes: 1, confirm: false } }));
  runStudy(cutShort, () => carrying(13), 1);
  const history = historyOf(studyOf({ ...options, search: { confirm: false } }), cutShort.trials);
  runStudy(history, () => carrying(13));
  const { best, gain } = answer(history);
  expect(gain.ratio).toBeGreaterThan(1.2);
  expect([best.args.mode, gain.within_noise]).toEqual(['a', true]);
});
