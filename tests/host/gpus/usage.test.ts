import { expect, test } from '@jest/globals';
import { GpuHistory, KEPT_SAMPLES } from '../../../src/host/gpus/usage.js';

function historyOf(rows) {
  const history = new GpuHistory(2, 'decode');
  for (const [second, utilPct, usedMib, powerW] of rows) {
    history.add({ timeMs: second * 1000, utilPct, usedMib, powerW });
  }
  return history;
}

test('usage rests on the known figures inside the span', () => {
  const history = historyOf([
    [9, 0, 80_000, 70],
    [10, 40, 500, 300],
    [15, null, 700, null],
    [20, 80, 600, 500],
    [21, 0, 80_000, 70],
  ]);
  expect(history.usage(10_000, 20_000, 2000)).toEqual({
    gpu: 2,
    role: 'decode',
    util_pct: 60,
    peak_memory_mib: 700,
    mean_power_w: 400,
    joules_per_output_token: 2,
  });
  expect(history.usage(10_000, 20_000, 0).joules_per_output_token).toBeNull();
  expect(Object.values(history.usage(0, 1000, 5))).toEqual([2, 'decode', null, null, null, null]);
});

test('only the latest samples are kept', () => {
  const history = historyOf(Array.from({ length: 3 * KEPT_SAMPLES }, (_, second) => [second, 1, second, 1]));
  const peakUntil = (second) => history.usage(0, second * 1000, 1).peak_memory_mib;
  expect([peakUntil(2 * KEPT_SAMPLES - 1), peakUntil(2 * KEPT_SAMPLES)]).toEqual([null, 2 * KEPT_SAMPLES]);
});
