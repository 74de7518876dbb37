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

describe('simulateProbe, beyond one engine and a fixed clock', () => {
  const engine = (changes = {}, law = () => 10) => ({ settings: settings(changes), law });
  const workloadOf = (requests, rest = {}) => ({
    requests,
    windowStartMs: 0,
    windowMs: 10_000,
    blockTokens: 16,
    ...rest,
  });
  const firstTokens = ({ records }) => records.map((record) => Math.round(record.firstTokenMs));

  it('sends a later turn when the reply before it has ended', () => {
    const first = request(100, 50);
    const second = request(200, 5, { dueMs: 100, after: first, thinkMs: 250 });
    const { records } = simulateProbe(engine(), workloadOf([first, second]), SLO, 'never');
    expect(records.map((record) => [record.sentMs, record.lastTokenMs])).toEqual([
      [0, 500],
      [750, 800],
    ]);
  });

  it('keeps a fixed number of conversations going', () => {
    const conversations = [[request(100, 50)]];
    const closedLoop = { openings: [...conversations, ...conversations], conversations };
    const probe = simulateProbe(engine(), workloadOf(conversations.flat(), { closedLoop }), SLO, 'never');
    expect(probe.tally.request_rate).toBe(4);
    expect(probe.engine.running_peak).toBe(2);
  });

  it('adds the transfer to the TTFT of a split deployment, and keeps prompts out of its TPOT', () => {
    const split = (replicas) => ({
      prefill: engine({ replicas }, () => 100),
      decode: engine({ decodeOnly: true }),
      transferMs: (tokens) => tokens / 50,
    });
    const workload = workloadOf([request(1000, 30), request(1000, 30)]);
    const probe = simulateProbe(split(1), workload, SLO, 'never');
    expect(firstTokens(probe)).toEqual([130, 240]);
    expect(probe.tally.tpot_ms.p99).toBe(10);
    expect(firstTokens(simulateProbe(split(2), workload, SLO, 'never'))).toEqual([130, 130]);
  });

  it.each([
    [false, 300],
    [true, 900],
  ])('shows the stall behind a long prompt, where prefillAlone is %s', (prefillAlone, stallMs) => {
    const law = ([batch]) => (batch.prefillTokens > 500 ? 300 : 10);
    const workload = workloadOf([request(100, 200), request(2900, 1, { dueMs: 505 })]);
    const slo = { pass_rate: 1, max_stall_ms: 200 };
    const { tally, records } = simulateProbe(engine({ prefillAlone }, law), workload, slo, 'never');
    expect(records[0].stall.ms).toBeGreaterThanOrEqual(stallMs);
    expect(records[0].stall.ms).toBeLessThanOrEqual(stallMs + 10);
    expect(tally.misses.stall).toBe(1);
  });
});
