import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { mean } from '../../src/support/numbers.js';
import { sketchOf, windowOf } from '../../src/twin/sketch.js';
import { windowFacts } from '../../src/workload/facts.js';
import { planWorkload } from '../../src/workload/plan.js';
import { trafficOf } from './fixtures.js';

const SETTINGS = { request_mode: 'chat', time_scale: 1, length_scale: 1 };
const travelled = (window) => JSON.parse(JSON.stringify(sketchOf(window)));
const factsOf = (window) => windowFacts(window, { start_s: 0, duration_s: window.durationS }, SETTINGS);

describe('a sketch of a small window', () => {
  it('gives the very sample that a probe sends, with its waiting turns', () => {
    const window = trafficOf(900, { turns: 3, linked: true });
    const sent = (from) =>
      planWorkload(from, { ...SETTINGS, samplingU: 1.4, seed: 7, pace: null }).requests.map((request) => [
        Math.round(request.dueMs),
        request.inputTokens,
        request.outputTokens,
        request.after?.inputTokens,
        request.thinkMs,
      ]);
    expect(sent(windowOf(travelled(window)))).toEqual(sent(window));
  });

  it('keeps what every two prompts share', () => {
    const shared = ({ requests }) =>
      requests.map(({ blocks: a = [] }) =>
        requests.map(({ blocks: b = [] }) => [...a, 'end'].findIndex((block, i) => block !== b[i])),
      );
    fc.assert(
      fc.property(
        fc.array(fc.array(fc.nat(2), { maxLength: 5 }), { minLength: 1, maxLength: 12 }),
        (prompts) => {
          const requests = prompts.map((blocks, i) => ({
            atS: i,
            inputTokens: 99,
            outputTokens: 1,
            conversation: i,
            blocks,
          }));
          const window = { requests, durationS: 20, blockTokens: 16 };
          expect(shared(windowOf(travelled(window)))).toEqual(shared(window));
        },
      ),
      { seed: 1 },
    );
  });
});

describe('a sketch of a large window', () => {
  // Half of all requests come in the first tenth of the window.
  const window = trafficOf(30_000, {
    turns: 3,
    warp: (share) => (share < 0.5 ? share / 5 : 1.8 * share - 0.8),
  });
  const sketch = travelled(window);
  const inBurst = ({ requests, durationS }) => mean(requests.map(({ atS }) => Number(atS < durationS / 12)));

  it('is at most 150 kB, also if the window is one conversation', () => {
    const endless = {
      ...window,
      requests: window.requests.map((request) => ({ ...request, conversation: 1 })),
    };
    for (const one of [sketch, sketchOf(endless)])
      expect(JSON.stringify(one).length).toBeLessThanOrEqual(150_000);
  });

  it.each([
    [1, 1],
    [1 / 16, 1],
    [1, 1 / 4],
  ])('keeps rate, bursts, lengths and prefix reuse at density %d and length %d', (density, length) => {
    const made = windowOf(sketch, density, length);
    const [facts, real] = [factsOf(made), factsOf(window)];
    expect(facts.requests / made.durationS / density / (real.requests / window.durationS)).toBeCloseTo(1, 1);
    expect(facts.mean_input_tokens / real.mean_input_tokens).toBeCloseTo(1, 1);
    expect(facts.prefix_reuse).toBeCloseTo(real.prefix_reuse, 1);
    expect(inBurst(made) / inBurst(window)).toBeGreaterThan(0.75);
    expect(
      made.requests.every(({ atS }, i) => atS >= (made.requests[i - 1]?.atS ?? 0) && atS < made.durationS),
    ).toBe(true);
  });
});
