import { beforeAll, describe, expect, test } from '@jest/globals';
import { answer } from '../../src/search/answer.js';
import { beliefOf } from '../../src/search/belief.js';
import { whyNotLaunch } from '../../src/search/field.js';
import { predictionError } from '../../src/search/limit.js';
import { propose } from '../../src/search/propose.js';
import { newTrial } from '../../src/study/trial.js';
import { sketchOf } from '../../src/twin/sketch.js';
import { configOf, historyOf, MEMORY, runStudy, SEQS, TP } from './support.js';
import { randomTraffic, twinStudy } from './twin.js';

const window = randomTraffic(20);
const traffic = [sketchOf(window)];

/** `KERNEL` means nothing to the twin, and one of its values makes every step a third faster. */
function start(search = {}) {
  const { study, world } = twinStudy(
    window,
    {
      args: { [TP]: 2, [SEQS]: 8 },
      space: { [TP]: [1, 2], [SEQS]: [8, 128, 512, 1024], [MEMORY]: [0.05, 0.92], 'env.KERNEL': ['fast'] },
      slo: { ttft_ms: 1000, tpot_ms: 30 },
      search,
    },
    (config) => (config.env.KERNEL === 'fast' ? 0.67 : 1),
  );
  return { history: { ...historyOf(study), traffic }, world };
}

let finished;
beforeAll(() => {
  const { history, world } = start();
  const stop = runStudy(history, world);
  finished = { history, stop, searched: history.trials.filter((trial) => trial.purpose !== 'confirmation') };
}, 120_000);

test('the search finds what the twin knows of and what it does not, then says why it stopped', () => {
  const { best, gain } = answer(finished.history);
  expect(best).toMatchObject({ config: { env: { KERNEL: 'fast' } }, confirmed: true, at_least: false });
  expect(best.args[SEQS]).toBeGreaterThan(8);
  expect(gain.within_noise).toBe(false);
  expect(finished.stop.reason).toMatch(/less than min_gain/);
  expect(finished.searched.length).toBeLessThan(8);
});

test('every trial carries its prediction, and starts so near its limit that it needs few probes', () => {
  const { history, searched } = finished;
  expect(searched.map((trial) => Math.abs(predictionError(history.study, trial)) < 0.5)).not.toContain(false);
  expect(searched.every((trial) => trial.predicted.spread > 0)).toBe(true);
  expect(searched.flatMap((trial) => trial.probes).length).toBeLessThan(2.5 * searched.length);
});

test('configs that differ only by a limit that is never reached are launched once', () => {
  const roomy = finished.searched.filter(({ args }) => args[SEQS] >= 512);
  expect(new Set(roomy.map(({ args, config }) => `${args[TP]} ${config.env.KERNEL}`)).size).toBe(
    roomy.length,
  );
});

test('a config that has no room for its cache is never launched', () => {
  const { history } = finished;
  expect(history.trials.filter(({ args }) => args[MEMORY] === 0.05)).toEqual([]);
  expect(whyNotLaunch(history, configOf(history.study, { [MEMORY]: 0.05 }))).toMatch(/no memory is left/);
});

test('wrong predictions widen its doubt, and three wild ones in a row hand the search to diagnosis', () => {
  const { history, world } = start({ min_gain: 0 });
  runStudy(history, world, 4);
  const misled = (factor) =>
    history.trials.map((trial) => ({
      ...trial,
      predicted: { spread: 0.05, request_rate_per_gpu: factor * trial.predicted.request_rate_per_gpu },
    }));
  const [right, wrong] = [1, 4].map((factor) => beliefOf(history.study, misled(factor), traffic));
  const doubt = (belief) => belief.spreadBetween(belief.estimate(configOf(history.study, { [TP]: 4 })));
  expect(doubt(wrong)).toBeGreaterThan(doubt(right));
  expect([right.isTrusted, wrong.isTrusted]).toEqual([true, false]);
  expect(propose({ ...history, trials: misled(4) }).plan.predicted).toBeUndefined();
}, 120_000);

test('trials in flight get distinct configs', () => {
  const { history, world } = start();
  runStudy(history, world, 1);
  let next;
  while ((next = propose(history)).kind === 'launch') {
    history.trials.push(newTrial(history.trials.length + 1, next.plan, new Date(0)));
  }
  expect(next.kind).toBe('wait');
  expect(history.trials.length).toBeGreaterThan(2);
  expect(new Set(history.trials.map(({ config }) => JSON.stringify(config))).size).toBe(
    history.trials.length,
  );
}, 120_000);

test('without confirmation, the search brackets the score itself', () => {
  const { history, world } = start({ confirm: false, max_trials: 2 });
  runStudy(history, world);
  expect(answer(history).best.at_least).toBe(false);
}, 120_000);

test('once no scored config can win, one that merely lost a race does not end the search', () => {
  const trials = finished.searched.map((trial) =>
    trial.score ? { ...trial, disqualified: 'wrong' } : trial,
  );
  const [best] = trials.filter((trial) => trial.id === answer(finished.history).best.trial);
  trials[best.id - 1] = { ...best, outcome: 'outraced', score: null, disqualified: undefined };
  expect(propose({ ...finished.history, trials }).plan.purpose).toBe('search');
}, 120_000);

describe('a small space', () => {
  const search = { confirm: false };

  test('on a model and a device that the twin does not know, the search still finds the best config', () => {
    const { study, world } = twinStudy(
      window,
      {
        args: { [SEQS]: 4 },
        space: { [SEQS]: [4, 64], 'kv-cache-dtype': ['fp8_e4m3', 'fp8_e5m2'] },
        slo: { ttft_ms: 3000, tpot_ms: 90 },
        search,
      },
      // The twin sees the same bytes in both data types.
      (config) => (config.args['kv-cache-dtype'] === 'fp8_e5m2' ? 2 : 3),
    );
    const unknown = { ...study, model: null, hardware: { ...study.hardware, gpu_kind: 'other' } };
    const history = { ...historyOf(unknown), traffic };
    expect(runStudy(history, world)).toMatchObject({ kind: 'stop', failed: false });
    expect(history.trials[1].predicted).toBeDefined();
    expect(answer(history).best.args).toMatchObject({ [SEQS]: 64, 'kv-cache-dtype': 'fp8_e5m2' });
  }, 120_000);

  test('a baseline that fails at every load is cured by a knob that the twin cannot see', () => {
    const { study, world } = twinStudy(
      window,
      { space: { 'env.KERNEL': ['fast'] }, slo: { ttft_ms: 1000, tpot_ms: 30 }, search },
      (config) => (config.env.KERNEL === 'fast' ? 1 : 10),
    );
    const history = { ...historyOf(study), traffic };
    runStudy(history, world);
    expect(history.trials.map(({ outcome }) => outcome)).toEqual(['infeasible', 'measured']);
  }, 120_000);
});
