import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { ResponseReader } from '../../src/load/response.js';

function read(response, cuts = []) {
  const seen = { status: null, text: '', ends: 0 };
  const reader = new ResponseReader({
    head: (status) => (seen.status = status),
    text: (text) => (seen.text += text),
    end: () => seen.ends++,
  });
  const bytes = Buffer.from(response);
  const ends = [...cuts.map((cut) => cut % bytes.length).sort((a, b) => a - b), bytes.length];
  ends.forEach((end, index) => {
    const from = ends[index - 1] ?? 0;
    reader.feed(bytes.subarray(from), end - from);
  });
  reader.close();
  return { ...seen, reusable: reader.reusable };
}

const CHUNKED = 'HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n';
const chunk = (text, extension = '') =>
  `${Buffer.byteLength(text).toString(16).toUpperCase()}${extension}\r\n${text}\r\n`;

test('any body, framed in any way and split anywhere, is read as it was written', () => {
  const pieces = fc.array(fc.string({ unit: 'grapheme', minLength: 1 }), { maxLength: 6 });
  fc.assert(
    fc.property(pieces, fc.array(fc.nat(), { maxLength: 40 }), (texts, cuts) => {
      const text = texts.join('');
      const sized = `content-length: ${Buffer.byteLength(text)}\r\n\r\n${text}`;
      for (const [response, reusable] of [
        [`${CHUNKED}${texts.map((one) => chunk(one)).join('')}0\r\n\r\n`, true],
        [
          `HTTP/1.1 100 Continue\r\n\r\n${CHUNKED}${texts.map((one) => chunk(one, ';a=1')).join('')}0\r\nx: y\r\n\r\n`,
          true,
        ],
        [`HTTP/1.1 200\r\n${sized}`, true],
        [`HTTP/1.1 200 OK\r\nConnection: close\r\n${sized}`, false],
        [`HTTP/1.0 200 OK\r\n\r\n${text}`, false],
      ]) {
        expect(read(response, cuts)).toEqual({ status: 200, text, ends: 1, reusable });
      }
    }),
    { seed: 1 },
  );
});

test('a body that is cut short does not end', () => {
  expect(read(CHUNKED + chunk('a')).ends).toBe(0);
  expect(read('HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nab').ends).toBe(0);
});

test.each(['SSH-2.0\r\n\r\n', `${CHUNKED}xyz\r\n`, `HTTP/1.1 200 OK\r\n${'a'.repeat(70_000)}`])(
  'what is no HTTP is refused, case %#',
  (response) => expect(() => read(response)).toThrow(/response/),
);
