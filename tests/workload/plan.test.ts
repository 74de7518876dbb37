import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { mean } from '../../src/support/numbers.js';
import { windowFacts } from '../../src/workload/facts.js';
import { AS_RECORDED, evenWindow, plan, skewedWindow } from './support.js';

const loads = fc.integer({ min: 1, max: 3500 }).map((thousandths) => thousandths / 1000);
const counts = fc.integer({ min: 1, max: 200 });
const rowsOf = (workload) => workload.requests.map((request) => request.blocks[0]);

describe('sampling', () => {
  test('a higher load contains every lower one, at the same times', () => {
    fc.assert(
      fc.property(
        counts,
        fc.integer({ min: 1, max: 4 }),
        loads,
        loads,
        fc.integer(),
        (count, turns, a, b, seed) => {
          const [lower, higher] = [Math.min(a, b), Math.max(a, b)].map((samplingU) =>
            plan(skewedWindow(count, turns), { samplingU, seed }).requests.map((request) =>
              JSON.stringify(request),
            ),
          );
          const all = new Set(higher);
          expect(lower.filter((request) => !all.has(request))).toEqual([]);
        },
      ),
      { seed: 1 },
    );
  });

  test('the count is within one of exact and never zero, and requests are in order within the window', () => {
    fc.assert(
      fc.property(counts, loads, fc.integer(), (count, samplingU, seed) => {
        const { requests, windowMs } = plan(skewedWindow(count), { samplingU, seed });
        const times = requests.map((request) => request.dueMs);
        expect(Math.abs(requests.length - samplingU * count)).toBeLessThan(1);
        expect(times).toEqual(times.toSorted((a, b) => a - b));
        expect(times[0] >= 0 && times.at(-1) < windowMs).toBe(true);
      }),
      { seed: 2 },
    );
  });

  test('conversations are taken whole', () => {
    const rows = rowsOf(plan(skewedWindow(300, 3), { samplingU: 0.3 }));
    expect([rows.length, new Set(rows.map((row) => row % 100)).size]).toEqual([90, 30]);
  });

  test('every sample has the length mix of the window', () => {
    const window = skewedWindow(2000);
    const meanInput = ({ requests }) => mean(requests.map((request) => request.inputTokens));
    fc.assert(
      fc.property(fc.integer({ min: 10, max: 99 }), fc.integer(), (percent, seed) => {
        // A plain random sample of 200 of these is off by 11% on average.
        const sample = plan(window, { samplingU: percent / 100, seed });
        expect(Math.abs(meanInput(sample) / meanInput(window) - 1)).toBeLessThan(0.04);
      }),
      { seed: 3, numRuns: 40 },
    );
  });

  test('seeds give unrelated samples, in which every request is as likely', () => {
    const window = skewedWindow(100);
    const samples = Array.from({ length: 400 }, (_, seed) => rowsOf(plan(window, { samplingU: 0.25, seed })));
    const overlaps = samples.slice(1).map((rows, i) => rows.filter((row) => samples[i].includes(row)).length);
    expect(mean(overlaps) / 25).toBeCloseTo(0.25, 1);
    const picks = window.requests.map((_, row) => samples.filter((rows) => rows.includes(row)).length);
    expect(picks.filter((count) => count < 65 || count > 135)).toEqual([]);
  });

  test('copies keep a burst, without repeating its instants or its prompts', () => {
    const burst = evenWindow(100, 600, (i) => ({ atS: 300 + i / 100 }));
    const { requests } = plan(burst, { samplingU: 2.5 });
    expect([0, 1, 2].map((family) => requests.filter((one) => one.family === family).length)).toEqual([
      100, 100, 50,
    ]);
    expect(requests.every((request) => request.dueMs >= 300_000 && request.dueMs < 302_000)).toBe(true);
    expect(new Set(requests.map((request) => request.dueMs)).size).toBe(250);
  });

  test('an absurd load is refused', () => {
    expect(() => plan(evenWindow(10, 10), { samplingU: 1e9 })).toThrow(
      /10,000,000,000 requests; the limit is 1,000,000/,
    );
  });
});

describe('replay settings', () => {
  const window = evenWindow(2, 60);

  test('time_scale shortens the window', () => {
    expect(plan(window, { time_scale: 10 })).toMatchObject({
      requests: [{ dueMs: 0 }, { dueMs: 3000 }],
      windowStartMs: 0,
      windowMs: 6000,
    });
  });

  test.each([
    [{ length_scale: 0.25 }, 25, 3, 4],
    [{ length_scale: { input: 2, output: 0.5 } }, 200, 5, 32],
    [{ length_scale: 0.001 }, 1, 1, 0.016],
    [{ request_mode: 'prefill_only', length_scale: 3 }, 300, 1, 48],
  ])(
    '%j sets lengths and blocks, and the facts agree',
    (settings, inputTokens, outputTokens, blockTokens) => {
      expect(plan(window, settings)).toMatchObject({
        requests: [{ inputTokens, outputTokens }, {}],
        blockTokens,
      });
      expect(
        windowFacts(window, { start_s: 0, duration_s: 60 }, { ...AS_RECORDED, ...settings }),
      ).toMatchObject({
        mean_input_tokens: inputTokens,
        mean_output_tokens: outputTokens,
        max_total_tokens: inputTokens + outputTokens,
      });
    },
  );
});

test('prefix reuse is what an endless cache would serve', () => {
  const prompts = fc.array(fc.array(fc.nat(2), { minLength: 1, maxLength: 5 }), {
    minLength: 1,
    maxLength: 30,
  });
  fc.assert(
    fc.property(prompts, (all) => {
      const window = evenWindow(all.length, 10, (i) => ({ blocks: all[i], inputTokens: 16 * all[i].length }));
      const prefixes = all.flatMap((blocks) => blocks.map((_, end) => blocks.slice(0, end + 1).join()));
      const facts = windowFacts(window, { start_s: 0, duration_s: 10 }, AS_RECORDED);
      expect(facts.prefix_reuse).toBeCloseTo(1 - new Set(prefixes).size / prefixes.length, 9);
    }),
    { seed: 4 },
  );
});
