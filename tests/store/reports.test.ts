import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { Reports } from '../../src/store/reports.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

function reportsThatTake(ms) {
  const drawings = [];
  const reports = new Reports('', (_, inBackground, signal) => {
    drawings.push({ inBackground, signal });
    return new Promise((resolve, reject) => {
      setTimeout(resolve, ms);
      signal.addEventListener('abort', reject);
    });
  });
  return { reports, drawings };
}

async function changeEverySecond(reports, seconds) {
  for (let second = 0; second < seconds; second++) {
    reports.changed('chat', false);
    await jest.advanceTimersByTimeAsync(1000);
  }
}

test('a running study is drawn every 30 s, and only while it changes', async () => {
  const { reports, drawings } = reportsThatTake(500);
  await changeEverySecond(reports, 95);
  expect(drawings.map(({ inBackground }) => inBackground)).toEqual([true, true, true]);
  await jest.advanceTimersByTimeAsync(600_000);
  expect(drawings).toHaveLength(4);
});

test('a slow drawing is followed by a longer rest', async () => {
  const { reports, drawings } = reportsThatTake(5000);
  await changeEverySecond(reports, 150);
  expect(drawings).toHaveLength(2);
});

test('the last drawing replaces one under way, and a late file brings another', async () => {
  const { reports, drawings } = reportsThatTake(5000);
  await changeEverySecond(reports, 31);
  reports.changed('chat', true);
  await Promise.all([reports.drawNow('chat'), jest.advanceTimersByTimeAsync(60_000)]);
  expect(drawings.map(({ inBackground, signal }) => [inBackground, signal.aborted])).toEqual([
    [true, true],
    [false, false],
  ]);
  reports.changed('chat');
  await jest.advanceTimersByTimeAsync(1000);
  expect(drawings).toHaveLength(3);
});

test('a drawing that fails does not fail its caller', async () => {
  jest.useRealTimers();
  const reports = new Reports('', () => Promise.reject(new Error('no space left, says this test')));
  await expect(reports.drawNow('chat')).resolves.toBeUndefined();
});
