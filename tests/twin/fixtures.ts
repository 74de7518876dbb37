import { seededRandom } from '../../src/support/random.js';
import { ONE_GPU } from '../../src/twin/memory.js';

export function deployment(changes = {}) {
  return {
    ...ONE_GPU,
    maxSequences: 1024,
    maxBatchedTokens: 8192,
    memoryFraction: 0.92,
    kvElementBytes: 2,
    ...changes,
  };
}

export function settings(changes = {}) {
  return {
    ranks: 1,
    lockstep: false,
    maxSequences: 64,
    maxBatchedTokens: 1000,
    kvTokens: 100_000,
    kvTokensPerSequence: 0,
    maxContext: 100_000,
    prefixCache: true,
    decodeOnly: false,
    ...changes,
  };
}

export function request(inputTokens, outputTokens, changes = {}) {
  return { dueMs: 0, inputTokens, outputTokens, judged: true, family: 0, blocks: [], ...changes };
}

/** Two minutes of random arrivals. Each turn of a conversation repeats the prompt of the turn before. */
export function trafficOf(count, { turns = 1, linked = false, warp = (share) => share, input = 1500 } = {}) {
  const random = seededRandom(count);
  const times = Array.from({ length: count }, () => Math.floor(warp(random()) * 120_000) / 1000).sort(
    (a, b) => a - b,
  );
  const latest = new Map();
  const requests = times.map((atS, i) => {
    const conversation = Math.floor(i / (10 * turns)) * 10 + (i % 10);
    const before = latest.get(conversation);
    const inputTokens = (before?.inputTokens ?? 0) + Math.ceil(2 * input * random());
    const blocks = turns > 1 ? new Array(Math.floor(inputTokens / 512)).fill(conversation) : undefined;
    const request = { atS, inputTokens, outputTokens: 20 + Math.floor(200 * random()), conversation, blocks };
    if (linked && before) Object.assign(request, { after: before, thinkS: 0.5 });
    latest.set(conversation, request);
    return request;
  });
  return { requests, durationS: 120, blockTokens: 512 };
}
