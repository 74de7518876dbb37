import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { LineSplitter, MAX_LINE_CHARS } from '../../../src/host/process/lines.js';

function split(chunks, secrets = []) {
  const lines = [];
  const splitter = new LineSplitter(secrets, (line) => lines.push(line));
  for (const chunk of chunks) splitter.write(chunk);
  splitter.endLine();
  return lines;
}

test('any split of the output gives the same lines, and no secret', () => {
  const words = fc.array(fc.constantFrom('a', ' ', '\n', '\r', '\r\n', 'k.y+(1)'));
  const property = fc.property(words, fc.integer({ min: 1, max: 9 }), (parts, size) => {
    const text = parts.join('');
    const expected = text.replaceAll('k.y+(1)', '[redacted]').match(/[^\r\n]+/g) ?? [];
    expect(split(text.match(new RegExp(`[^]{1,${size}}`, 'g')) ?? [], ['k.y+(1)'])).toEqual(expected);
  });
  fc.assert(property, { seed: 1 });
});

test('a long line is cut, and no part of a secret is left at the cut', () => {
  const secret = 'SECRETSECRETSECRETSECRET';
  for (let shift = 0; shift <= secret.length + 2; shift++) {
    const line = `${secret}${'x'.repeat(MAX_LINE_CHARS - secret.length - shift)}${secret}${'y'.repeat(1e5)}`;
    expect(split([line, '\nnext'], [secret])).toEqual([
      expect.stringMatching(/^\[redacted\]x{16000,}(\[[a-z]*)? \[cut\]$/),
      'next',
    ]);
  }
});

test('secrets may be empty, span lines or begin with each other', () => {
  expect(split(['abc-long abc\ntop\nbottom'], ['', 'abc', 'abc-long', 'top\nbottom\n'])).toEqual([
    '[redacted] [redacted]',
    '[redacted]',
    '[redacted]',
  ]);
});
