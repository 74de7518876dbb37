import { expect, test } from '@jest/globals';
import { planText } from '../../src/report/trial-text.js';
import { result, trial } from './results.js';

const { baseline } = result().study;

test.each([
  [{}, 'max-num-seqs=64 (a neighbour)'],
  [{ confirms: 4, reason: 'confirms trial 4, the best so far' }, 'confirms trial 4, the best so far'],
  [{ confirms: 4, reason: 'retry of trial 6' }, 'confirms trial 4 (retry of trial 6)'],
  [{ config: baseline, reason: 'the baseline, to compare with' }, 'the baseline, to compare with'],
])('a trial is introduced without repeating itself: %#', (fields, text) => {
  expect(planText(trial(7, fields), baseline)).toBe(text);
});
