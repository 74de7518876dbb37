import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { errorMessage, Reply } from '../../src/load/reply.js';
import { newRecord } from '../../src/slo/referee.js';
import { dataFile, describeWithData } from '../support/files.js';

const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
const text = (text, finish_reason = null, usage = null) =>
  event({ choices: [{ text, finish_reason }], usage });
const delta = (delta, finish_reason = null) => event({ choices: [{ delta, finish_reason }] });
const count = (completion_tokens) => ({ prompt_tokens: 8, completion_tokens });
const usage = (tokens) => event({ choices: [], usage: count(tokens) });
const DONE = 'data: [DONE]\n\n';

/** Feeds piece k at 10 × k ms. */
function read(
  pieces,
  { outputTokens = 3, packing = { tokens: 0, events: 0 }, end = true, stepMs = 10 } = {},
) {
  const record = newRecord({ dueMs: 0, inputTokens: 8, outputTokens, judged: true, family: 0, blocks: [] });
  const reply = new Reply(record, packing, (error) => (record.error = error));
  pieces.forEach((piece, index) => reply.feed(piece, stepMs * index));
  if (end) reply.end();
  return record;
}

test.each([
  ['plain tokens', [text('a'), text('b'), text('c', 'length'), usage(3), DONE], 0, 20],
  [
    'a role-only event',
    [delta({ role: 'assistant', content: '' }), delta({ content: 'abc' }, 'length'), usage(3)],
    10,
    10,
  ],
  [
    'reasoning',
    [
      delta({ reasoning: 'a' }),
      delta({ reasoning_content: 'b' }),
      delta({ tool_calls: [{}] }, 'length'),
      usage(3),
    ],
    0,
    20,
  ],
  ['several tokens in an event', [text('a'), text('bc', 'length'), usage(3)], 0, 10],
  [
    'a finish event after the last token',
    [text('a'), text('b'), text('c'), text('', 'length', count(3))],
    0,
    20,
  ],
  ['tokens with no text', [text(''), text('b'), text('', 'length'), usage(3)], 0, 20],
  [
    'an empty event that is no token',
    [text(''), text('a'), text('b'), text('c', 'length'), usage(3)],
    10,
    30,
  ],
  [
    'running counts',
    [text('', null, count(0)), text('', null, count(2)), text('', 'length', count(3)), usage(3)],
    10,
    20,
  ],
  ['tokens held back to the end', [': wait\n\n', text('', 'length', count(3))], 10, 10],
  ['no usage', [text('a'), text('bc'), text('', 'length'), DONE], 0, 20],
])('times %s', (_, pieces, firstTokenMs, lastTokenMs) => {
  expect(read(pieces)).toMatchObject({
    firstTokenMs,
    lastTokenMs,
    outputTokens: 3,
    finished: true,
    error: null,
  });
});

test('the longest stall lies between tokens, not before the first', () => {
  const wait = ': wait\n\n';
  const pieces = [text(''), wait, wait, wait, text('a'), wait, text('b'), text('c', 'length'), usage(3)];
  expect(read(pieces).stall).toEqual({ ms: 20, endMs: 60 });
});

test('a short reply keeps its real length', () => {
  expect(read([text('a'), text('', 'length', count(1))]).outputTokens).toBe(1);
  expect(read([text('a'), text('b', 'stop'), DONE]).outputTokens).toBe(2);
  expect(read([text('', 'length'), DONE])).toMatchObject({ outputTokens: 0, firstTokenMs: null });
});

test.each([
  [[text('a'), event({ error: { message: 'no room' } }), DONE], /no room/],
  [[event({ object: 'error', message: 'queue is full' })], /queue is full/],
  [['event: error\ndata: {"detail":"gone"}\n\n'], /gone/],
  [[text('a'), text('', 'abort'), DONE], /abort/],
  [[text('a'), text('b'), text('c'), DONE], /without a finish_reason/],
  [[text('a'), 'data: {"choi'], /without a finish_reason/],
  [[], /without a finish_reason/],
  [['data: <html>\n\n'], /not a JSON object/],
  [['data: null\n\n'], /not a JSON object/],
  [[`data: ${'x'.repeat(5_000_000)}`, 'x'], /too large/],
])('a failure inside HTTP 200, case %#', (pieces, message) => {
  expect(read(pieces)).toMatchObject({ finished: true, error: expect.stringMatching(message) });
});

test('an open reply counts tokens, not events', () => {
  const options = { outputTokens: 100, end: false };
  expect(read([text('a', null, count(4)), text('b', null, count(8))], options).outputTokens).toBe(8);

  const packing = { tokens: 0, events: 0 };
  read([text('a'), text('b', 'length'), usage(8)], { packing });
  expect(read([text('a'), text('b'), text('c')], { ...options, packing }).outputTokens).toBe(12);
});

test('any split and any line ending give the same record', () => {
  const stream = [
    ': ping\n\n',
    text('é\n'),
    text('語').replace('data: ', 'data:'),
    text('🙂', 'length'),
    usage(3),
    DONE,
  ];
  const whole = read(stream, { stepMs: 0 });
  expect(whole).toMatchObject({ outputTokens: 3, promptTokens: 8, error: null });
  fc.assert(
    fc.property(fc.array(fc.nat(400), { maxLength: 60 }), fc.constantFrom('\n', '\r\n'), (cuts, newline) => {
      const all = stream.join('').replaceAll('\n', newline);
      const ends = [...cuts.sort((a, b) => a - b), all.length];
      const pieces = ends.map((end, index) => all.slice(ends[index - 1] ?? 0, end));
      expect(read(pieces, { stepMs: 0 })).toEqual(whole);
    }),
    { seed: 1 },
  );
});

test('no JSON makes the reader throw', () => {
  const odd = fc.jsonValue({ maxDepth: 2 });
  const choice = fc.record({ text: odd, delta: odd, finish_reason: odd });
  const events = fc.oneof(odd, fc.record({ choices: fc.oneof(odd, fc.array(choice)), usage: odd }));
  fc.assert(
    fc.property(fc.array(events), (list) => expect(read(list.map(event)).finished).toBe(true)),
    { seed: 1 },
  );
});

test('error bodies of every shape', () => {
  const bodies = ['{"error":{"message":"no"}}', '{"object":"error","message":"no"}', '{"error":"no"}', 'no'];
  expect(bodies.map(errorMessage)).toEqual(['no', 'no', 'no', 'no']);
});

describeWithData('captures of llama.cpp', () => {
  const capture = (name) => readFileSync(dataFile(`captures/llama-cpp/${name}`), 'utf8').split(/(?<=\n\n)/);

  test('a completion', () => {
    const record = read(capture('completions-stream.txt'));
    expect(record).toMatchObject({ outputTokens: 3, promptTokens: 8, cachedTokens: 0, error: null });
    expect(record.lastTokenMs - record.firstTokenMs).toBe(20);
  });

  test('an error mid-stream', () => {
    expect(read(capture('error-mid-stream.txt')).error).toMatch(/Context size has been exceeded/);
  });
});
