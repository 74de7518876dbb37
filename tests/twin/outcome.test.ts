import { expect, it } from '@jest/globals';
import { latencies, play } from '../../src/twin/outcome.js';
import { request, settings } from './fixtures.js';

/** The longest TTFT of a steady flow, on an engine that serves ten requests a second. */
function longestWaitMs(perSecond, seconds, length) {
  const requests = Array.from({ length: perSecond * seconds }, (_, i) =>
    request(1000, 1, { dueMs: (1000 * i) / perSecond }),
  );
  const workload = { requests, windowStartMs: 0, windowMs: 1000 * seconds, blockTokens: 16 };
  const played = play({ settings: settings(), law: () => 100 }, { workload, length }, { pass_rate: 0.95 });
  return latencies(played, 'ttft_ms').at(-1);
}

it('a shortened replay shows about the queue that overload builds over the whole window', () => {
  expect(longestWaitMs(11, 100, 1 / 4) / longestWaitMs(11, 400, 1)).toBeCloseTo(1, 0.7);
});

it('a shortened replay adds no wait where no queue stands', () => {
  expect(longestWaitMs(8, 100, 1 / 4)).toBe(100);
});
