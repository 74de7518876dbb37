import { expect, test } from '@jest/globals';
import { engineLoad } from '../../../src/host/engine/load-meter.js';

const reading = (running, preemptionsTotal, sumS, count) => ({
  running,
  runningPerRank: running / 2,
  waiting: null,
  kvUsage: running / 100,
  preemptionsTotal,
  workTotal: null,
  queueTime: { sumS, count },
  prefillTime: null,
});

test('gauges cover the probe alone, and counters leave out what came before it', () => {
  expect(engineLoad(reading(0, 5, 100, 10), [reading(10, 6, 101, 12), reading(30, 8, 102, 14)])).toEqual({
    running_mean: 20,
    running_peak: 15,
    waiting_mean: null,
    kv_usage_peak: 0.3,
    preemptions: 3,
    queue_s: 0.5,
    prefill_s: null,
  });
});

test('no reading is unknown, not zero', () => {
  expect(engineLoad(reading(0, 5, 100, 10), [])).toBeNull();
});
