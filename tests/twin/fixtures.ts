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
