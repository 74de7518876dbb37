import { expect, test } from '@jest/globals';
import { StallLog } from '../../src/load/stalls.js';

test('a stall delays what is seen in it and, less and less, what follows', () => {
  const stalls = new StallLog();
  stalls.noteWake(0, 20, 23);
  stalls.noteWake(1000, 1020, 1500);
  stalls.noteWake(2500, 2520, 2550);
  const delays = [500, 1200, 1500, 2500, 2550, 3550, 9000].map((atMs) => stalls.delayMs(atMs));
  expect(delays).toEqual([0, 200, 500, 400, 450, 300, 0]);
});
