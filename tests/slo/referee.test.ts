import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { judge } from '../../src/slo/judge.js';
import { newRecords, Referee } from '../../src/slo/referee.js';
import { isClearFail } from '../../src/slo/statistics.js';

const BOTH = { pass_rate: 0.95, ttft_ms: 1000, tpot_ms: 50 };
const TPOT_ONLY = { pass_rate: 0.95, tpot_ms: 50 };
const NO_LIMITS = { pass_rate: 0.95 };

/** Plays evenly spaced requests in virtual time. `fate(index, dueMs)` says how each one goes. */
function play(slo, fate, options = {}) {
  const { count = 100, windowMs = 100_000, tokens = 11, earlyStop = 'never', leadIn = 0, diesAtMs } = options;
  const requests = Array.from({ length: count }, (_, index) => ({
    dueMs: (index * windowMs) / count,
    inputTokens: 10,
    outputTokens: tokens,
    judged: index >= leadIn,
    family: 0,
    blocks: [],
  }));
  const windowStartMs = requests[leadIn]?.dueMs ?? 0;
  const workload = { requests, windowStartMs, windowMs: windowMs - windowStartMs, blockTokens: 1 };
  const records = newRecords(workload);
  const fates = requests.map(({ dueMs }, index) => fate(index, dueMs));
  const referee = new Referee(workload, records, slo, earlyStop, options.clientDelayMs);
  let nowMs = -100;
  do {
    nowMs += 100;
    records.forEach((record, index) => advance(record, fates[index] ?? {}, nowMs));
  } while (nowMs !== diesAtMs && !referee.isOver(nowMs));
  const tally = referee.tally(nowMs, nowMs === diesAtMs);
  return { ...tally, ...judge(tally, slo), clear: isClearFail(tally, slo) };
}

function advance(
  record,
  { lag = 0, ttft = 100, tpot = 10, error = null, endsAfter, hangsAfter, prompt = 10 },
  nowMs,
) {
  const { dueMs, outputTokens } = record.plan;
  if (record.finished || nowMs < dueMs + lag) return;
  record.sentMs = dueMs + lag;
  if (error) return Object.assign(record, { error, finished: true });
  const firstMs = record.sentMs + ttft;
  if (nowMs < firstMs) return;
  const length = endsAfter ?? outputTokens;
  record.outputTokens = Math.min(hangsAfter ?? length, 1 + Math.floor((nowMs - firstMs) / tpot));
  record.firstTokenMs = firstMs;
  record.lastTokenMs = firstMs + (record.outputTokens - 1) * tpot;
  if (record.outputTokens === length) Object.assign(record, { finished: true, promptTokens: prompt });
}

describe('a request', () => {
  test('passes exactly at its limits', () => {
    const probe = play(BOTH, () => ({ ttft: 1000, tpot: 50 }));
    expect(probe).toMatchObject({
      verdict: 'pass',
      passed: 100,
      pressure: { ttft: 1, tpot: 1 },
      request_rate: 1,
    });
  });

  test.each([
    ['ttft', { ttft: 1001 }],
    ['ttft', { ttft: Infinity }],
    ['tpot', { tpot: 51 }],
    ['tpot', { hangsAfter: 1 }],
    ['error', { error: 'HTTP 500: no' }],
    ['short', { endsAfter: 10 }],
    ['short', { prompt: 9 }],
  ])('misses as %s with %j', (kind, fate) => {
    const probe = play(BOTH, (index) => (index < 6 ? fate : {}));
    expect(probe).toMatchObject({ verdict: 'fail', missed: 6, pass_rate: 0.94, ended: 'complete' });
    expect(probe.misses).toEqual({ ttft: 0, tpot: 0, error: 0, short: 0, timeout: 0, [kind]: 6 });
  });

  test('of one token is judged on TTFT alone', () => {
    expect(play(BOTH, () => ({ tpot: 999 }), { tokens: 1 })).toMatchObject({ passed: 100, tpot_ms: null });
  });

  test('is timed from its schedule', () => {
    expect(play(BOTH, () => ({ lag: 300 }))).toMatchObject({
      ttft_ms: { p50: 400 },
      send_lag_ms: { p50: 300 },
    });
  });

  test('of the lead-in is not judged', () => {
    const probe = play(BOTH, (index) => (index < 20 ? { ttft: Infinity } : {}), { leadIn: 20 });
    expect(probe).toMatchObject({ verdict: 'pass', requests: 80, request_rate: 1 });
  });
});

describe('a probe', () => {
  test('passes exactly at the pass rate', () => {
    expect(play(BOTH, (index) => (index < 5 ? { ttft: 2000 } : {})).verdict).toBe('pass');
  });

  test('with no requests is no pass', () => {
    expect(play(BOTH, () => ({}), { count: 0 })).toMatchObject({
      verdict: 'fail',
      pass_rate: 0,
      clear: false,
    });
  });

  test('is void if the engine died', () => {
    const probe = play(BOTH, () => ({ error: 'refused' }), { diesAtMs: 50_000 });
    expect(probe).toMatchObject({ verdict: 'void', ended: 'engine_died', clear: false });
  });

  test('groups errors that differ only in their figures', () => {
    const probe = play(BOTH, (index) => ({
      error: index < 70 ? `HTTP 400: ${index} tokens` : 'HTTP 500: 1 tokens',
    }));
    expect(probe.errors.map(({ count }) => count)).toEqual([70, 30]);
  });
});

describe('early stop', () => {
  test('hopeless: requests in flight past their deadline have missed, and press on the limit', () => {
    const probe = play(BOTH, () => ({ ttft: Infinity }), { earlyStop: 'hopeless' });
    expect(probe).toMatchObject({
      verdict: 'fail',
      ended: 'stopped_early',
      missed: 6,
      requests: 100,
      clear: false,
    });
    expect(probe.elapsed_s).toBeLessThan(6.5);
    expect(probe.pressure.ttft).toBeGreaterThan(6);
  });

  test('a slow reply has missed at its deadline, and presses with its pace', () => {
    const probe = play(BOTH, () => ({ tpot: 150 }), { earlyStop: 'hopeless', tokens: 201 });
    expect(probe).toMatchObject({ verdict: 'fail', pressure: { tpot: 3 } });
    expect(probe.elapsed_s).toBeLessThan(15.5);
  });

  test('clear_fail waits for significance', () => {
    const probe = play(BOTH, () => ({ ttft: 5000 }), { earlyStop: 'clear_fail' });
    expect(probe).toMatchObject({ missed: 10, clear: true, ended: 'stopped_early' });
  });

  test('an early burst is no clear fail, and the probe stops once it cannot become one', () => {
    const probe = play(BOTH, (index) => (index < 6 ? { ttft: 5000 } : {}), { earlyStop: 'clear_fail' });
    expect(probe).toMatchObject({ verdict: 'fail', clear: false, ended: 'stopped_early' });
    expect(probe.passed).toBe(91);
  });

  test('never changes a verdict, and leaves plain JSON', () => {
    const fate = fc.oneof(
      { weight: 4, arbitrary: fc.constant({}) },
      fc.record({ lag: fc.nat(1500), ttft: fc.nat(1500), tpot: fc.integer({ min: 1, max: 70 }) }),
      fc.constantFrom({ error: 'no' }, { ttft: Infinity }, { hangsAfter: 2 }),
    );
    const slos = fc.constantFrom({ ...BOTH, pass_rate: 0.7 }, { ...TPOT_ONLY, pass_rate: 0.7 });
    fc.assert(
      fc.property(fc.array(fate, { minLength: 20, maxLength: 20 }), slos, (fates, slo) => {
        const [whole, hopeless, race] = ['never', 'hopeless', 'clear_fail'].map((earlyStop) =>
          play(slo, (index) => fates[index], { count: 20, windowMs: 10_000, earlyStop }),
        );
        expect([hopeless.verdict, race.verdict]).toEqual([whole.verdict, whole.verdict]);
        expect(race.clear).toBe(whole.clear);
        expect(whole.passed + whole.missed).toBe(20);
        expect(JSON.parse(JSON.stringify(hopeless))).toEqual(hopeless);
      }),
      { seed: 1, numRuns: 150 },
    );
  });
});

describe('the drain', () => {
  test('is bounded, and judges what still runs on its pace', () => {
    const options = { tokens: 100_000 };
    expect(play(BOTH, () => ({ tpot: 49 }), options)).toMatchObject({ passed: 100, elapsed_s: 110 });
    expect(play(BOTH, () => ({ tpot: 51 }), options)).toMatchObject({ missed: 100, elapsed_s: 110 });
  });

  test('counts a stall against the pace, or with no TPOT limit as a timeout', () => {
    const [fate, options] = [() => ({ hangsAfter: 20 }), { tokens: 100_000 }];
    expect(play(BOTH, fate, options).misses.tpot).toBe(100);
    expect(play({ pass_rate: 0.95, ttft_ms: 1000 }, fate, options).misses.timeout).toBe(100);
  });

  test('waits out a TTFT limit that is longer than it', () => {
    expect(play({ ...BOTH, ttft_ms: 60_000 }, () => ({ ttft: 59_000 })).passed).toBe(100);
  });

  test('with no limits lets every request end, unless the engine falls silent', () => {
    const probe = play(NO_LIMITS, () => ({ ttft: 50_000, tpot: 20_000 }));
    expect(probe).toMatchObject({ verdict: 'pass', output_tokens: 1100, elapsed_s: 349 });
    expect(play(NO_LIMITS, () => ({ hangsAfter: 3 })).misses.timeout).toBe(100);
  });
});

describe('with no TTFT limit', () => {
  const overloaded = (load) => (_, dueMs) => ({ ttft: 100 + (load - 1) * dueMs });

  test('an engine that stays behind clearly fails, and stops early', () => {
    const probe = play(TPOT_ONLY, () => ({ ttft: 12_000 }), { windowMs: 600_000, earlyStop: 'hopeless' });
    expect(probe).toMatchObject({ verdict: 'fail', missed: 0, clear: true, ended: 'stopped_early' });
    expect(probe.reason).toMatch(/did not keep up/);
  });

  test('a burst that clears passes', () => {
    const burst = (index) => (index > 20 && index < 60 ? { ttft: 20_000 - 450 * (index - 20) } : {});
    const probe = play(TPOT_ONLY, burst);
    expect(probe.verdict).toBe('pass');
    expect(probe.behind_share).toBeGreaterThan(0.3);
  });

  test.each([5000, 30_000, 120_000, 600_000])('overload fails in a window of %i ms', (windowMs) => {
    expect(play(TPOT_ONLY, overloaded(1.15), { windowMs, count: 200 }).verdict).toBe('fail');
    expect(play(TPOT_ONLY, () => ({ ttft: 2000 }), { windowMs, count: 200 }).verdict).toBe('pass');
  });

  test('a request that never starts times out', () => {
    expect(play(TPOT_ONLY, (index) => (index > 89 ? { ttft: Infinity } : {})).misses.timeout).toBe(10);
  });

  test('a TTFT limit replaces the rule', () => {
    expect(play({ ...BOTH, ttft_ms: 9000 }, () => ({ ttft: 8000 })).verdict).toBe('pass');
  });
});

describe('a late client', () => {
  test('voids a fail that it could explain, and does not stop the probe', () => {
    const probe = play(BOTH, () => ({ lag: 2000 }), { earlyStop: 'hopeless' });
    expect(probe).toMatchObject({ verdict: 'void', ended: 'complete', clear: false });
    expect(probe.reason).toMatch(/client ran late/);
  });

  test('does so by reading late too', () => {
    expect(play(BOTH, () => ({ ttft: 1200 }), { clientDelayMs: () => 300 }).verdict).toBe('void');
    expect(play(BOTH, () => ({ tpot: 70 }), { clientDelayMs: () => 300 }).verdict).toBe('void');
  });

  test('voids falling behind', () => {
    const probe = play(TPOT_ONLY, () => ({ lag: 7000 }));
    expect(probe).toMatchObject({ verdict: 'void', missed: 0, clear: false });
  });

  test('leaves a pass a pass, and a fail that it cannot explain a fail', () => {
    expect(play(BOTH, () => ({ lag: 800 })).verdict).toBe('pass');
    expect(play(BOTH, () => ({ lag: 800, ttft: 1200 }), { earlyStop: 'hopeless' }).verdict).toBe('fail');
    expect(play(BOTH, () => ({ lag: 3, ttft: 999 })).verdict).toBe('fail');
  });
});
