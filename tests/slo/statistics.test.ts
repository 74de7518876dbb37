import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { allowedMisses, ttftLimitMs } from '../../src/slo/limits.js';
import { binomialTail, clearFailMisses, wilsonInterval } from '../../src/slo/statistics.js';

test('a TTFT step covers prompts up to and including its length', () => {
  const ttft_ms = [{ max_input_tokens: 100, limit: 1 }, { max_input_tokens: 200, limit: 2 }, { limit: 3 }];
  const limits = [1, 100, 101, 200, 201].map((tokens) => ttftLimitMs({ pass_rate: 1, ttft_ms }, tokens));
  expect(limits).toEqual([1, 1, 2, 2, 3]);
  expect(ttftLimitMs({ pass_rate: 1, ttft_ms: 7 }, 5)).toBe(7);
  expect(ttftLimitMs({ pass_rate: 1 }, 5)).toBeNull();
});

test('the allowance agrees with whole-number arithmetic', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 1000 }), fc.nat(200_000), (perMille, requests) => {
      const exact = Math.floor((requests * (1000 - perMille)) / 1000);
      expect(allowedMisses({ pass_rate: perMille / 1000 }, requests)).toBe(exact);
    }),
    { seed: 1, examples: [[900, 10]] },
  );
});

test('Wilson intervals', () => {
  const [low, high] = wilsonInterval(75, 76);
  expect(low).toBeCloseTo(0.9292, 3);
  expect(high).toBeCloseTo(0.9977, 3);
  expect(wilsonInterval(0, 0)).toEqual([0, 1]);
  expect(wilsonInterval(0, 9)[0]).toBe(0);
  expect(wilsonInterval(9, 9)[1]).toBe(1);
});

test('binomial tails, also where the first terms underflow', () => {
  expect(binomialTail(8, 10, 0.5)).toBeCloseTo(56 / 1024, 12);
  expect(binomialTail(1, 20, 0.05)).toBeCloseTo(1 - 0.95 ** 20, 12);
  expect(binomialTail(50_001, 100_001, 0.5)).toBeCloseTo(0.5, 6);
  expect([binomialTail(0, 5, 0), binomialTail(1, 5, 0), binomialTail(6, 5, 1)]).toEqual([1, 0, 0]);
});

test('a clear fail takes significantly more misses than the allowance', () => {
  expect(clearFailMisses({ pass_rate: 0.95 }, 100)).toBe(10);
  expect(clearFailMisses({ pass_rate: 1 }, 100)).toBe(1);
  expect(clearFailMisses({ pass_rate: 0.5 }, 3)).toBe(4);
});
