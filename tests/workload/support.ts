import { seededRandom } from '../../src/support/random.js';
import { planWorkload } from '../../src/workload/plan.js';

export const AS_RECORDED = { request_mode: 'chat', time_scale: 1, length_scale: 1 };

export function plan(window, options = {}) {
  return planWorkload(window, { ...AS_RECORDED, samplingU: 1, seed: 0, pace: null, ...options });
}

/** Evenly spaced requests, each a conversation, whose one block names it. `shape(i)` changes any field. */
export function evenWindow(count, durationS, shape = () => ({})) {
  const requests = Array.from({ length: count }, (_, i) => ({
    atS: (i * durationS) / count,
    inputTokens: 100,
    outputTokens: 10,
    conversation: i,
    blocks: [i],
    ...shape(i),
  }));
  return { requests, durationS, blockTokens: 16 };
}

/** Input lengths from 10 to 10,000 tokens, most of them short. */
export function skewedWindow(count, turns = 1) {
  const random = seededRandom(count);
  return evenWindow(count, 100, (i) => ({
    inputTokens: Math.round(10 * 1000 ** random()),
    conversation: i % Math.ceil(count / turns),
  }));
}
