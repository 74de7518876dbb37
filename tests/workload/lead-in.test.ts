import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { evenWindow, plan } from './support.js';

const pace = { ttft_ms: 100, tpot_ms: 20 };
const leadIn = (workload) => workload.requests.filter((request) => !request.judged);
const endMs = (request) => request.dueMs + pace.ttft_ms + (request.outputTokens - 1) * pace.tpot_ms;
const replying = (outputTokens, count = 100) =>
  evenWindow(count, 100, () => ({ inputTokens: 1000, outputTokens }));

test('as many requests run at the start of the window as in the steady state, however long the replies', () => {
  const modes = fc.constantFrom('chat', 'decode_only');
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 20_000 }), modes, (outputTokens, request_mode) => {
      const workload = plan(replying(outputTokens), { pace, request_mode });
      const lifeMs = endMs({ dueMs: 0, outputTokens });
      const ends = leadIn(workload).map((request) => endMs(request) - workload.windowStartMs);
      // One request arrived each second before the window, and each ends when it would have.
      expect(ends).toHaveLength(Math.ceil(lifeMs / 1000) - 1);
      const errors = ends.map((end, i) => end - (lifeMs - 1000 * (ends.length - i)));
      expect(errors.filter((error) => error < -1e-6 || error > pace.tpot_ms + 1e-6)).toEqual([]);
      expect(
        leadIn(workload).every((one) => one.inputTokens + one.outputTokens === 1000 + outputTokens),
      ).toBe(true);
    }),
    { seed: 1, numRuns: 50 },
  );
});

test('the lead-in comes first, in order from 0, and leaves the judged requests as they were', () => {
  const workload = plan(replying(3000), { pace, samplingU: 1.5 });
  const times = workload.requests.map((request) => request.dueMs);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect(times[0]).toBe(0);
  expect(workload.requests.slice(leadIn(workload).length)).toEqual(
    plan(replying(3000), { samplingU: 1.5 }).requests.map((one) => ({
      ...one,
      dueMs: one.dueMs + workload.windowStartMs,
    })),
  );
});

test('no request shares a family with its twin of another round or copy', () => {
  const { requests } = plan(replying(15_000), { pace, samplingU: 2.5 });
  expect(new Set(requests.map((request) => `${request.family} ${request.blocks}`)).size).toBe(
    requests.length,
  );
  expect(requests.every((request) => request.judged === request.family < 3)).toBe(true);
});

test('an engine that prefills one typical prompt in a TTFT has caught up when judging starts', () => {
  const workload = plan(replying(3000), { pace });
  const caughtUpMs = leadIn(workload).reduce(
    (freeMs, request) => Math.max(freeMs, request.dueMs) + (request.inputTokens / 1000) * pace.ttft_ms,
    0,
  );
  expect(caughtUpMs).toBeLessThanOrEqual(workload.windowStartMs);
  expect(workload.windowStartMs).toBeLessThan(16_000);
});

test('without prefill, minutes of reply take a second of lead-in', () => {
  expect(plan(replying(10_000), { pace, request_mode: 'decode_only' }).windowStartMs).toBe(1000);
});

test('short replies are simply sent on time, or need no lead-in', () => {
  expect(leadIn(plan(replying(10, 1000), { pace }))).toMatchObject(
    [0, 100].map((dueMs) => ({ dueMs, inputTokens: 1000, outputTokens: 10 })),
  );
  expect(plan(replying(3000), { pace, request_mode: 'prefill_only' }).windowStartMs).toBe(0);
});

test("an overloaded probe's queue is not carried into the next", () => {
  const workload = plan(replying(2), { pace: { ttft_ms: 300_000, tpot_ms: 20 } });
  expect([leadIn(workload).length, workload.windowStartMs]).toEqual([10, 10_000]);
});

test('a pace of zero, as after one-token replies, gives finite times and lengths', () => {
  for (const zero of [
    { ttft_ms: 0, tpot_ms: 20 },
    { ttft_ms: 5000, tpot_ms: 0 },
    { ttft_ms: 0, tpot_ms: 0 },
  ]) {
    const { requests } = plan(replying(3000), { pace: zero, request_mode: 'decode_only' });
    expect(requests.every((request) => request.dueMs >= 0 && request.outputTokens >= 1)).toBe(true);
  }
});

test('a lead-in of millions is refused', () => {
  expect(() => plan(replying(3000), { pace, time_scale: 1e6 })).toThrow(/steady state/);
});
