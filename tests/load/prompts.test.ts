import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { BodyWriter, tokenRange } from '../../src/load/prompts.js';

const writerFor = (vocabSize, blockTokens) => new BodyWriter({ model: 'a "b" é', vocabSize }, blockTokens);
const bodyOf = (writer, plan) =>
  JSON.parse(writer.write({ outputTokens: 7, family: 0, blocks: [], ...plan }));

test('a body forces its lengths and states its sampling', () => {
  expect(bodyOf(writerFor(null, 16), { inputTokens: 1 })).toMatchObject({
    model: 'a "b" é',
    prompt: [expect.any(Number)],
    max_tokens: 7,
    min_tokens: 7,
    ignore_eos: true,
    temperature: 0,
    stream_options: { include_usage: true },
  });
});

test.each([
  [null, 259, 988],
  [988, 259, 988],
  [32_768, 1027, 32_768],
  [131_072, 1256, 128_000],
  [256, 0, 256],
])('a vocabulary of %s keeps ids in [%i, %i)', (vocabSize, lowest, limit) => {
  const { prompt } = bodyOf(writerFor(vocabSize, 16), { inputTokens: 100_000 });
  const { from, to } = tokenRange(vocabSize);
  const ids = [...new Set(prompt)];
  expect(prompt).toHaveLength(100_000);
  expect(Math.min(...ids)).toBeGreaterThanOrEqual(lowest);
  expect(Math.max(...ids)).toBeLessThan(limit);
  expect(ids.length).toBeGreaterThan(0.99 * (to - from));
});

test('prompts share exactly their common blocks, within one family and one salt', () => {
  fc.assert(
    fc.property(fc.double({ min: 0.3, max: 40, noNaN: true }), fc.nat(6), (blockTokens, common) => {
      const writer = writerFor(32_000, blockTokens);
      const shared = Array.from({ length: common }, (_, k) => 2 ** 40 + k);
      const sharedTokens = Math.round(common * blockTokens);
      const plan = { inputTokens: sharedTokens + 60, blocks: [...shared, 1] };
      const { prompt } = bodyOf(writer, plan);
      const sibling = bodyOf(writer, { ...plan, blocks: [...shared, 2] }).prompt;
      const matches = (other, from) => prompt.slice(from).filter((id, at) => id === other[from + at]).length;

      expect(sibling.slice(0, sharedTokens)).toEqual(prompt.slice(0, sharedTokens));
      // Single ids still match by chance.
      expect(matches(sibling, sharedTokens)).toBeLessThan(5);
      expect(matches(bodyOf(writer, { ...plan, family: 1 }).prompt, 0)).toBeLessThan(5);
      expect(matches(bodyOf(writerFor(32_000, blockTokens), plan).prompt, 0)).toBeLessThan(5);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test('a block that is cut short begins as the whole block does', () => {
  const writer = writerFor(32_000, 16);
  const [short, long] = [20, 32].map((inputTokens) => bodyOf(writer, { inputTokens, blocks: [1, 2] }).prompt);
  expect(long.slice(0, 20)).toEqual(short);
});
