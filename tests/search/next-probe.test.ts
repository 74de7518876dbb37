import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { baselinePlan } from '../../src/search/plans.js';
import { seededRandom } from '../../src/support/random.js';
import { carrying, lateClient, runTrial, studyOf, WINDOW } from './support.js';

function measure(engine, options = {}, goal = undefined, gpus = 1) {
  const study = studyOf(options);
  const plan = { ...baselinePlan(study), gpus };
  if (goal) plan.measurements[0].goal = goal;
  return runTrial(study, plan, engine);
}
const loads = (trial) => trial.probes.map((probe) => probe.sampling_u);
const race = (request_rate_per_gpu) => ({ kind: 'race', request_rate_per_gpu });

describe('finding the highest passing load', () => {
  const cases = [0.3, 2, 9, 13, 60, 250].flatMap((capacity) =>
    [0.5, 1, 3].map((steepness) => [capacity, steepness]),
  );
  test.each(cases)('comes near a capacity of %s req/s, with latency as load^%s', (capacity, steepness) => {
    const { score } = measure(carrying(capacity, { steepness }));
    expect(score.request_rate).toBeLessThanOrEqual(capacity);
    expect(score.request_rate).toBeGreaterThan((capacity < 1 ? 0.75 : 0.85) * capacity);
    expect(score.at_least).toBe(false);
  });

  test('a first guess near the limit needs one more probe', () => {
    expect(loads(measure(carrying(10.2)))).toEqual([1, 1.05]);
  });

  test('finds a cliff that latency gives no warning of', () => {
    const cliff = (rate, plan) =>
      rate > 27 ? carrying(1)(rate, plan) : { pressure: { ttft: 0.1, tpot: 0.1 } };
    expect(measure(cliff).score.request_rate).toBeGreaterThan(0.85 * 27);
  });

  test('climbs on while latency sits flat just under its limit', () => {
    const flat = (rate, plan) =>
      rate > 20 ? carrying(20)(rate, plan) : { pressure: { ttft: 0, tpot: 0.98 } };
    expect(measure(flat).score.request_rate).toBeGreaterThan(14);
  });

  test('stops at the top of the range, and says that the config may carry more', () => {
    const trial = measure(carrying(100), { search: { sampling_u: [0, 0.125] } });
    expect(loads(trial)).toEqual([0.125]);
    expect(trial.score).toMatchObject({ request_rate: 1.25, at_least: true });
  });

  test('without bounds, asks no more than a replay can carry', () => {
    const trial = measure(carrying(1e9), { search: { max_probes: 20 } });
    expect(Math.max(...trial.probes.map((probe) => probe.requests))).toBeLessThanOrEqual(200_000);
    expect(trial.score.at_least).toBe(true);
  });

  test.each([2, 3, 6])(
    'with %s probes, a first guess 250 times too high still ends in a score',
    (max_probes) => {
      expect(measure(carrying(0.04), { search: { max_probes } }).outcome).toBe('measured');
    },
  );

  test('is infeasible only at the bottom of the range, and not on a handful of requests', () => {
    const trial = measure(carrying(1e-6));
    expect(trial.outcome).toBe('infeasible');
    expect(trial.probes.at(-1).requests).toBe(20);
  });

  test('asks a larger sample when a small one fails by a request', () => {
    const twoSlowPrompts = (rate, plan) =>
      rate > 0.12 ? carrying(0.01)(rate, plan) : { misses: { ttft: 2 } };
    const trial = measure(twoSlowPrompts, {}, { kind: 'find_max', start_u: 0.001 });
    expect(trial.probes.slice(0, 2).map((probe) => probe.verdict)).toEqual(['fail', 'pass']);
    expect(trial.score.requests).toBeGreaterThanOrEqual(60);
  });

  test('builds the lead-in from the last passing probe, never from an overloaded one', () => {
    const engine = (rate, plan) => ({
      ...carrying(7)(rate, plan),
      tpot_ms: { p50: rate > 7 ? 500 : 25, p95: 600 },
    });
    const { probes } = measure(engine);
    const firstPass = probes.findIndex((probe) => probe.verdict === 'pass');
    expect(probes.length).toBeGreaterThan(firstPass + 1);
    expect(probes.map((probe) => probe.pace?.tpot_ms)).toEqual(
      probes.map((_, i) => (i > firstPass ? 25 : undefined)),
    );
  });
});

describe('a race', () => {
  test('starts 3% above the incumbent, scaled to its GPUs, and a clear fail ends it', () => {
    const trial = measure(carrying(5), {}, race(2), 4);
    expect(trial.probes).toMatchObject([{ sampling_u: 0.824, early_stop: 'clear_fail' }]);
    expect(trial).toMatchObject({ outcome: 'outraced', score: null, below: 2.06 });
  });

  test('that is won goes on to the maximum', () => {
    const trial = measure(carrying(16), {}, race(10));
    expect(trial.score.request_rate).toBeGreaterThan(15);
    expect(trial.probes[1].early_stop).toBe('hopeless');
  });

  test('that is too close to call gets a score just below', () => {
    const trial = measure(carrying(0.51), {}, race(0.5));
    expect(trial.probes.map((probe) => probe.verdict)).toEqual(['fail', 'pass']);
    expect(trial.score.request_rate).toBeGreaterThan(0.47);
  });
});

describe('a fixed load', () => {
  const load = { sampling_u: 0.5 };
  test.each([
    ['measured', 6, { tpot_ms: 40 }],
    ['infeasible', 4, { tpot_ms: 40 }],
    ['measured', 4, {}],
    ['infeasible', 0.001, {}],
  ])('is one whole probe: %s at a capacity of %s with the SLO %j', (outcome, capacity, slo) => {
    const trial = measure(carrying(capacity, { limit: 'error' }), { load, slo });
    expect(trial.probes).toMatchObject([{ sampling_u: 0.5, early_stop: 'never' }]);
    expect(trial.outcome).toBe(outcome);
  });
});

describe('void probes', () => {
  test('one is repeated, and changes nothing', () => {
    let calls = 0;
    const trial = measure((rate, plan) => (calls++ === 0 ? lateClient : carrying(13))(rate, plan));
    expect(loads(trial)).toEqual([1, ...loads(measure(carrying(13)))]);
  });

  test('a load that the client cannot send is approached from below, and the score is a lower bound', () => {
    const trial = measure((rate, plan) => (rate > 6 ? lateClient : carrying(100))(rate, plan));
    expect(trial.score.request_rate).toBeGreaterThan(5);
    expect(trial.score.at_least).toBe(true);
  });

  test.each([undefined, race(1), { kind: 'fixed', sampling_u: 1 }])('alone are no verdict on %j', (goal) => {
    const trial = measure(lateClient, {}, goal);
    expect(trial).toMatchObject({ outcome: 'crashed', score: null, failure: { kind: 'measurement_broke' } });
    expect(trial.failure.message).toMatch(/client ran late/);
  });
});

test('whatever probes show, a trial keeps to its limits and is scored by a whole passing probe', () => {
  const share = fc.integer({ min: 0, max: 100 }).map((n) => n / 100);
  const scenario = fc.record({
    seed: fc.nat(),
    requests: fc.constantFrom(3, 40, 6000),
    max_probes: fc.integer({ min: 1, max: 20 }),
    sampling_u: fc.constantFrom(undefined, [0, 0.125], [0.123456, 7.654321], [2, 2]),
    goal: fc.constantFrom(undefined, race(0.001), race(3), race(1e6), { kind: 'find_max', start_u: 0.4 }),
    voids: share,
    fails: share,
  });
  const property = fc.property(scenario, ({ seed, requests, max_probes, sampling_u, goal, voids, fails }) => {
    const random = seededRandom(seed);
    const erratic = (rate, plan) => {
      if (random() < voids / 2) return lateClient(rate, plan);
      const load = random() < fails ? 1 + 3 * random() ** 4 : random();
      return rate > 0 ? carrying(rate / load)(rate, plan) : {};
    };
    const window = { ...WINDOW, requests, conversations: requests };
    const trial = measure(erratic, { window, search: { max_probes, sampling_u } }, goal);
    const judged = trial.probes.filter((probe) => probe.verdict !== 'void');
    const passes = judged.filter((probe) => probe.verdict === 'pass' && probe.ended === 'complete');
    const [low, high] = sampling_u ?? [0, Infinity];

    expect(judged.length).toBeLessThanOrEqual(max_probes);
    expect(trial.probes.length - judged.length).toBeLessThanOrEqual(5);
    expect(new Set(loads({ probes: judged })).size).toBe(judged.length);
    expect(loads(trial).filter((u) => !(u > 0 && u >= low && u <= high))).toEqual([]);
    expect(trial.score?.requests).toBe(
      passes.length ? Math.max(...passes.map((p) => p.requests)) : undefined,
    );
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});
