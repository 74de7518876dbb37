import { describe, expect, it } from '@jest/globals';
import { simulateProbe } from '../../src/twin/replay.js';
import { request, settings } from './fixtures.js';

const SLO = { pass_rate: 0.95, ttft_ms: 100, tpot_ms: 12 };

/** One request a second for a minute, on an engine whose every step takes 10 ms. */
function probe(outputTokens, changes = {}, earlyStop = 'never', slo = SLO) {
  const requests = Array.from({ length: 60 }, (_, i) => request(100, outputTokens, { dueMs: 1000 * i + 5 }));
  const workload = { requests, windowStartMs: 0, windowMs: 60_000, blockTokens: 16 };
  return simulateProbe({ settings: settings(changes), law: () => 10 }, workload, slo, earlyStop);
}

describe('simulateProbe', () => {
  it('measures what the law dictates', () => {
    const { tally, engine } = probe(50);
    expect(tally).toMatchObject({ requests: 60, passed: 60, ended: 'complete', output_tokens: 3000 });
    expect([tally.ttft_ms.p99, tally.tpot_ms.p99, tally.send_lag_ms.p99]).toEqual([10, 10, 0]);
    expect(engine).toMatchObject({ running_peak: 1, preemptions: 0, queue_s: 0, prefill_s: 0.01 });
    expect(engine.running_mean).toBeCloseTo(0.5, 1);
    expect(engine.kv_usage_peak).toBe(149 / 100_000);
  });

  it('stops an overloaded probe early, and shows its queue', () => {
    const { tally, engine } = probe(300, { maxSequences: 1 }, 'hopeless');
    expect(tally.ended).toBe('stopped_early');
    expect(tally.elapsed_s).toBeLessThan(10);
    expect(engine.waiting_mean).toBeGreaterThan(0.5);
  });

  it('judges replies that outlast the drain on their pace', () => {
    const { tally } = probe(20_000, { kvTokens: 1e7 });
    expect(tally).toMatchObject({ passed: 60, ended: 'complete', tpot_ms: { p50: 10, p99: 10 } });
    expect(tally.elapsed_s).toBeLessThan(70);
  });

  it('runs very long replies to their end when there is no limit', () => {
    const { tally } = probe(90_000, { kvTokens: 1e7 }, 'never', { pass_rate: 0.95 });
    expect(tally).toMatchObject({ passed: 60, output_tokens: 60 * 90_000 });
  });

  it('counts a request that is too long as an error', () => {
    const { tally, engine } = probe(50, { maxContext: 120 });
    expect(tally.misses.error).toBe(60);
    expect(engine.queue_s).toBeNull();
  });
});
