import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseDateTime } from '../../src/trace/dates.js';

test.each([
  '2023-11-16 18:15:46.5000000',
  '2023-11-16T18:15:46.5Z',
  '2023-11-16 18:15:46.500000+00:00',
  '2023-11-17 00:00:46.5+0545',
  '2023-11-16 10:15:46.5 UTC-08',
  '2023/11/16 18:15:46.5',
  '16.11.2023 18:15:46,5',
  '16/11/2023 18:15:46.5',
  '11/16/23 6:15:46.5 PM',
  '16-Nov-2023 18:15:46.5',
  'November 16, 2023, 6:15:46.5 pm',
  'Thu, 16 Nov 2023 18:15:46.5 GMT',
])('reads %s', (text) => {
  expect(parseDateTime(text)).toBe(1_700_158_546.5);
});

test('an hour that daylight saving skips in America is an hour like any other', () => {
  expect(parseDateTime('2024-03-10 03:30') - parseDateTime('2024-03-10 01:30')).toBe(7200);
});

test('12 AM is midnight', () => {
  expect(parseDateTime('1970-01-02 12:00 AM')).toBe(86_400);
});

test.each([
  ['01/02/2024 10:00', 'ambiguous'],
  ['2023-02-30 10:00', 'invalid'],
  ['2023-13-01 10:00', 'invalid'],
  ['2023-11-16 25:00', 'invalid'],
  ['2023-11-16 10:00 PST', 'invalid'],
  ['2023-11-16', 'invalid'],
  ['15:46.7', 'invalid'],
])('refuses %s', (text, reason) => {
  expect(parseDateTime(text)).toBe(reason);
});

test('reads back any ISO time', () => {
  fc.assert(
    fc.property(fc.integer({ min: 0, max: 4e12 }), (ms) => {
      expect(parseDateTime(new Date(ms).toISOString())).toBeCloseTo(ms / 1000, 5);
    }),
    { seed: 1 },
  );
});
