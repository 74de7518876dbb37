import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { ratioOf } from '../../src/compare/ratio.js';
import { matrixMarkdown } from '../../src/report/matrix.js';
import { seededRandom } from '../../src/support/random.js';
import { comparison } from './tables.js';

describe('a published week of Qwen3-235B decoding', () => {
  const days = ['03-21', '03-22', '03-23', '03-24', '03-25', '03-26', '03-27'];
  const result = comparison(
    {
      baseline: [0.085, 0.10125, 0.12792, 0.09, 0.13792, 0.32, 0.10708],
      tuned_0323: [0.03917, 0.12083, 0.12792, 0.09583, 0.13208, 0.25917, 0.11792],
      tuned_0327: [0.14375, 0.15313, 0.19167, 0.1125, 0.13146, 0.23375, 0.24],
    },
    { windows: days },
  );

  test('has the published wins, means and ratios', () => {
    const summary = result.candidates.map(({ wins, mean_request_rate_per_gpu: mean, gain }) =>
      [wins, mean.toFixed(5), (gain?.ratio ?? 1).toFixed(2)].join('; '),
    );
    expect(summary).toEqual(['2; 0.13845; 1.00', '0; 0.12756; 0.92', '5; 0.17232; 1.24']);
    expect(result.best).toBe('tuned_0327');
  });

  test('a tie for second place is no tie for the window, and a narrow win is marked', () => {
    expect(result.winners[2]).toEqual({ window: '03-23', winner: 'tuned_0327', tied: [] });
    expect(result.winners[4]).toMatchObject({
      winner: 'baseline',
      tied: expect.arrayContaining(['tuned_0323']),
    });
    expect(result.candidates[0].clear_wins).toBe(1);
  });

  test('says where the leader loses, and that seven days do not settle it', () => {
    expect(result.candidates[2].gain).toMatchObject({ interval: [0.8666, 1.788], within_noise: true });
    expect(result.findings[0]).toMatch(/^tuned_0327 leads.*5 of 7 windows.*within noise of baseline/);
    expect(result.findings[1]).toBe(
      'tuned_0327 loses on 03-25 (5% below baseline, within noise); 03-26 (27% below baseline).',
    );
  });
});

test('equal top scores win nothing', () => {
  const { winners, candidates } = comparison({ a: [2, 1], b: [2, 3] });
  expect(winners[0]).toEqual({ window: 'w1', winner: null, tied: ['a', 'b'] });
  expect(candidates.map(({ wins }) => wins)).toEqual([0, 1]);
});

test('a missing window is left out of the mean, of the ratio and of the wins', () => {
  const result = comparison({ base: [1, 10, 1], other: [2, 'missing', 2] });
  expect(result.candidates[1]).toMatchObject({
    mean_request_rate_per_gpu: 2,
    missing: ['w2'],
    gain: { ratio: 2, windows: 2 },
  });
  expect(result.winners[1].winner).toBeNull();
  expect(result.findings[0]).toMatch(/other could not be measured in full/);
  expect(matrixMarkdown(result)).toContain('| w2 | 10 | missing | - |');
});

test('a candidate that cannot hold the SLO on one window loses it, and is not the best', () => {
  const result = comparison({ base: [1, 1], fragile: [5, 'infeasible'] });
  expect([result.best, result.winners[1].winner]).toEqual(['base', 'base']);
  expect(result.findings).toContainEqual(expect.stringMatching(/^fragile holds the SLO at no load on w2/));
});

test('the ratio has its true value in its interval about nine times in ten', () => {
  const random = seededRandom(1);
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const week = () =>
    Array.from({ length: 7 }, () => {
      const day = Math.exp(0.4 * normal());
      return [1.2, 1].map((gain) => ({
        request_rate_per_gpu: gain * day * Math.exp(0.15 * normal()),
        interval: null,
      }));
    });
  const held = Array.from({ length: 2000 }, () => ratioOf(week()).interval).filter(
    ([low, high]) => low <= 1.2 && 1.2 <= high,
  );
  expect(held.length / 2000).toBeGreaterThan(0.85);
  expect(held.length / 2000).toBeLessThan(0.95);
});

test('names stay text in Markdown', () => {
  const name = '1. a|b <img src=x> [c](http://d) *e*\n# f';
  expect(matrixMarkdown(comparison({ base: [1], [name]: [2] }))).toContain(
    '| 1\\. a\\|b \\<img src=x\\> \\[c\\](http\\://d) \\*e\\* \\# f |',
  );
  const shape = (text) => text.replace(/\\./g, '').replace(/[^|<>[\]*`\n]/g, '');
  const markdownWith = (window) => matrixMarkdown(comparison({ a: [1], b: [2] }, { windows: [window] }));
  const marks = fc.string({ unit: fc.constantFrom(...'a\\|<>[]*`\n\r ') });
  fc.assert(
    fc.property(marks, (text) => shape(markdownWith(text)) === shape(markdownWith('plain'))),
    { seed: 1 },
  );
});
