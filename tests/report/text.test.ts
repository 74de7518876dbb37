import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { figure, percent, plain, spelledOut, timeSpan } from '../../src/report/text.js';

test('no control character survives', () => {
  const hostile = fc.string({
    unit: fc.oneof(fc.constantFrom('\x1b', '[', ']', 'm', '\x07'), fc.string({ unit: 'binary-ascii' })),
  });
  fc.assert(
    fc.property(hostile, (text) => !/\p{Cc}/u.test(plain(text) + spelledOut(text))),
    { seed: 1 },
  );
});

test('ordinary text is left alone, and spelling out hides nothing', () => {
  expect(plain('Lädt 模型 42% [██  ]')).toBe('Lädt 模型 42% [██  ]');
  expect(spelledOut('a\x1b]0;b\x07')).toBe('a\\u001b]0;b\\u0007');
});

test('figures are short, and a share is never rounded up to its target', () => {
  expect([0.000123456, 3.14159, 12345.6].map(figure)).toEqual(['0.000123', '3.14', '12,346']);
  expect([0.9499, 0.95, 1].map(percent)).toEqual(['94.9%', '95%', '100%']);
  expect([-1, 59.6, 600, 7199].map(timeSpan)).toEqual(['0 s', '60 s', '10 min', '2 h 0 min']);
});
