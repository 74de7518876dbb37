import { createHash } from 'node:crypto';
import { truncateSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { describeTrace } from '../../src/trace/describe.js';
import { scratchFile, scratchFolder } from '../support/files.js';
import { arrivingAt, jsonl, load, problemsOf, range, traceSpec } from './support.js';

const HEADER = 'TIMESTAMP,ContextTokens,GeneratedTokens';
const ROWS = [
  '2023-11-16 18:15:46.5000000,1374,44',
  '2023-11-16 18:15:50.7500000,396,109',
  '2023-11-16 18:15:51.0000000,879,55',
];
const AZURE = [HEADER, ...ROWS].join('\n');
const REQUESTS = [
  { atS: 0, inputTokens: 1374, outputTokens: 44, conversation: 0 },
  { atS: 4.25, inputTokens: 396, outputTokens: 109, conversation: 1 },
  { atS: 4.5, inputTokens: 879, outputTokens: 55, conversation: 2 },
];

function turn(chat_id, parent_chat_id, timestamp, hash_ids = []) {
  return { chat_id, parent_chat_id, timestamp, input_length: 48, output_length: 9, hash_ids };
}

describe('formats', () => {
  test('Azure', async () => {
    const sha256 = createHash('sha256').update(AZURE).digest('hex');
    expect(await load(AZURE)).toMatchObject({ format: 'azure', requests: REQUESTS, sha256, notes: [] });
  });

  test('Mooncake counts milliseconds', async () => {
    const rows = [0, 1500].map((timestamp) => ({
      timestamp,
      input_length: 600,
      output_length: 2,
      hash_ids: [0, timestamp],
    }));
    expect(await load(jsonl(rows))).toMatchObject({
      format: 'mooncake',
      blockTokens: 512,
      requests: [{ atS: 0 }, { atS: 1.5, blocks: [0, 1500] }],
    });
  });

  test('Bailian counts seconds, and joins turns even through an absent parent', async () => {
    const trace = await load(
      jsonl([turn(0, -1, 1), turn(1, -1, 2.5), turn(2, 0, 3), turn(3, 2, 4), turn(4, 99, 5), turn(5, 99, 6)]),
    );
    expect(trace).toMatchObject({ format: 'bailian', blockTokens: 16 });
    expect(trace.requests.map((request) => request.atS)).toEqual([0, 1.5, 2, 3, 4, 5]);
    expect(trace.requests.map((request) => request.conversation)).toEqual([0, 1, 0, 0, 2, 2]);
  });

  test('Bailian turns that name each other as parents are one conversation', async () => {
    const trace = await load(jsonl([turn(1, 2, 0), turn(2, 1, 1), turn(3, 3, 2)]));
    expect(trace.requests.map((request) => request.conversation)).toEqual([0, 0, 1]);
  });

  test('Bailian blocks are reused only as a common leading run', async () => {
    const trace = await load(jsonl([turn(0, -1, 0, [1, 2, 3]), turn(1, -1, 1, [1, 9, 3])]));
    expect(trace.windows[0].prefix_reuse).toBe(16 / 96);
  });

  test('BurstGPT columns go by name, and sessions are conversations', async () => {
    const trace = await load(
      'Timestamp,Session ID,Request tokens,Response tokens\n7.0,a,5,1\n9.0,,6,2\n12.0,a,7,3\n',
    );
    expect(trace.format).toBe('burstgpt');
    expect(trace.requests).toMatchObject([
      { atS: 0, inputTokens: 5, outputTokens: 1, conversation: 0 },
      { atS: 2, inputTokens: 6, outputTokens: 2, conversation: 1 },
      { atS: 5, inputTokens: 7, outputTokens: 3, conversation: 0, after: trace.requests[0] },
    ]);
  });
});

describe('files as people save them', () => {
  test.each(
    Object.entries({
      gzipped: gzipSync(AZURE),
      'byte-order mark and CRLF': `\ufeff${AZURE.replaceAll('\n', '\r\n')}\r\n`,
      'CR alone': `${AZURE.replaceAll('\n', '\r')}\r`,
      'semicolons and decimal commas': AZURE.replaceAll(',', ';').replaceAll('.', ','),
      tabs: AZURE.replaceAll(',', '\t'),
      'letter case and spaces': AZURE.replace(HEADER, 'Timestamp, context tokens, GENERATED_TOKENS'),
      'title, comment and blank rows': `Export of "prod,,\n\n${AZURE.replace('\n', '\n,,\n# note\n')}\n\n`,
      'quotes and thousands': AZURE.replace(/[^,\n]+/g, '"$&"').replace('1374', '1,374'),
      'a note that spans lines': AZURE.replace(HEADER, '$&,Note').replace(',44', ',44,"one, ""two""\nthree"'),
      'reversed, header last': AZURE.split('\n').reverse().join('\n'),
      'joined files': [HEADER, ROWS[0], HEADER, ROWS[1], ROWS[2]].join('\n'),
      'a zero-token row first': AZURE.replace('\n', '\n2023-11-16 18:00:00,12,0\n'),
      'American dates': AZURE.replaceAll('2023-11-16', '11/16/2023'),
    }),
  )('%s', async (_, content) => {
    expect((await load(content)).requests).toEqual(REQUESTS);
  });

  test('JSON keys in another case, and numbers as strings', async () => {
    const clean = arrivingAt([0, 0.25, 2]);
    const saved = clean.toUpperCase().replace(/\d+/g, '"$&"');
    expect((await load(saved)).requests).toEqual((await load(clean)).requests);
  });

  test('skipped rows are noted', async () => {
    const { notes } = await load(`${AZURE}\n2023-11-16 18:15:52,0,0\n2023-11-16 18:15:53,0,7`);
    expect(notes).toEqual([expect.stringContaining('Skipped 2 rows')]);
  });

  test('any order of the rows gives the same window', async () => {
    const rows = range(60).map((i) => ({
      ...turn(i, i % 3 ? i - 1 : -1, Math.floor(i / 7), [i % 2, i % 5]),
      input_length: 30 + (i % 4),
    }));
    const { requests } = await load(jsonl(rows), { start: 2, duration: 5 });
    const orders = fc.shuffledSubarray(rows, { minLength: rows.length });
    await fc.assert(
      fc.asyncProperty(orders, async (shuffled) => {
        expect((await load(jsonl(shuffled), { start: 2, duration: 5 })).requests).toEqual(requests);
      }),
      { seed: 1, numRuns: 20 },
    );
  });
});

describe('bad files', () => {
  test('every problem is listed with its file and line', async () => {
    const content = `Title\r\n${AZURE}\r\nyesterday,-3,1.5\r\n\r\n2023-11-16 18:15:52,7\r\n2023-11-16 18:15:52,1,234,5`;
    const path = scratchFile('bad.csv', content);
    const problems = await problemsOf(describeTrace(traceSpec(path)));
    expect(problems).toEqual(
      [
        [6, /^TIMESTAMP: .*"yesterday"/],
        [6, /^ContextTokens: .*"-3"/],
        [6, /^GeneratedTokens: .*"1.5"/],
        [8, /^GeneratedTokens is missing/],
        [9, /4 columns/],
      ].map(([line, message]) => ({ file: path, line, message: expect.stringMatching(message) })),
    );
  });

  test.each([
    ['a spreadsheet error in the first column', `${AZURE}\n#REF!,1,1`, 5, /"#REF!"/],
    ['a day and month that can be swapped', `${HEADER}\n01/02/2024 10:00:00,1,1`, 2, /day and month/],
    ['a number where a date belongs', `${HEADER}\n1700158546,1,1`, 2, /date and time/],
    ['a point that may group thousands', AZURE.replace('1374', '1.000'), 2, /thousands/],
    ['a comma that may be decimal', AZURE.replaceAll(',', ';').replace('1374', '1,000'), 2, /thousands/],
    ['a quote never closed', AZURE.replace('396', '"396'), 3, /quote/],
    ['a damaged first object', `{"timestamp": 0, "inp\n${arrivingAt([1])}`, 1, /JSON/],
    ['a cut last object', arrivingAt([0, 1]).slice(0, -5), 2, /JSON/],
    ['hash ids that are no list', jsonl([turn(0, -1, 0, 'abc')]), 1, /hash_ids/],
    ['an endless line', `${AZURE}\n${'1'.repeat(9 * 2 ** 20)}`, 5, /longer than 8 MiB/],
    ['an empty file', '', undefined, /is empty/],
    ['a header alone', HEADER, undefined, /no requests/],
    ['a missing column', 'TIMESTAMP,ContextTokens\n', undefined, /azure.*GeneratedTokens/],
    ['a cut JSON list', JSON.stringify([turn(0, -1, 0), turn(1, 0, 1)], null, 1).slice(0, -9), 10, /JSON/],
    ['seconds under the names of Mooncake', arrivingAt([0, 1]).replace('1000', '1.25'), 2, /time_unit/],
    [
      'a first turn with no time',
      `${arrivingAt([0])}{"input_length":1,"output_length":1}`,
      2,
      /timestamp is missing/,
    ],
    ['UTF-16', Buffer.from(AZURE, 'utf16le'), undefined, /UTF-8/],
    ['a cut gzip', gzipSync(AZURE).subarray(0, -12), undefined, /cannot be read/],
  ])('%s', async (_, content, line, message) => {
    const problems = await problemsOf(load(content));
    expect(problems.map((problem) => [problem.line, problem.message])).toEqual([
      [line, expect.stringMatching(message)],
    ]);
  });

  test('the list of problems and each quoted value are short', async () => {
    const problems = await problemsOf(load(AZURE + `\n${'private '.repeat(200)},1,1`.repeat(100)));
    expect(problems).toHaveLength(20);
    expect(problems[0].message.length).toBeLessThan(140);
  });

  test('a path that is missing, a folder or too large is keyed', async () => {
    const huge = scratchFile('huge.csv', AZURE);
    truncateSync(huge, 9 * 2 ** 30);
    for (const [path, message] of [
      [`${huge}.not`, /no such file/],
      [scratchFolder(), /no .json file/],
      [huge, /8 GiB/],
    ]) {
      expect(await problemsOf(describeTrace(traceSpec(path)))).toEqual([
        { key: 'trace.path', file: path, message: expect.stringMatching(message) },
      ]);
    }
  });

  test('a damaged file is read or refused, and never crashes the reader', async () => {
    const sources = fc.constantFrom(
      AZURE,
      arrivingAt([0, 0, 3, 3, 6]),
      jsonl([turn(0, -1, 0, [1]), turn(1, 0, 2, [1])]),
    );
    const junk = fc.string({ unit: fc.constantFrom(...'"\n\r,;{}[]-.:e09 #'), maxLength: 4 });
    await fc.assert(
      fc.asyncProperty(sources, fc.nat(1000), fc.nat(5), junk, async (source, place, cut, inserted) => {
        const at = place % source.length;
        await load(source.slice(0, at) + inserted + source.slice(at + cut)).then(
          ({ windows }) => expect(Object.values(windows[0]).every(Number.isFinite)).toBe(true),
          (error) => expect(error.name).toBe('InputError'),
        );
      }),
      { seed: 2, numRuns: 200 },
    );
  });
});
