import { gzipSync } from 'node:zlib';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { seededRandom } from '../../src/support/random.js';
import { readWindow } from '../../src/trace/window.js';
import { scratchFile, scratchFolder } from '../support/files.js';
import { arrivingAt, load, problemsOf, range } from './support.js';

const HOUR = arrivingAt(range(1800, 2));

describe('the window', () => {
  test('is the first ten minutes, with three others held out', async () => {
    const { windows, held_out } = await load(HOUR, null);
    expect(windows).toMatchObject([{ start_s: 0, duration_s: 600, requests: 300 }]);
    expect(held_out).toMatchObject(
      [600, 1800, 3000].map((start_s) => ({ start_s, duration_s: 600, requests: 300 })),
    );
  });

  test.each([null, 'all'])('%s of n evenly spaced requests lasts n gaps', async (window) => {
    expect(await load(arrivingAt(range(10, 0.5)), window)).toMatchObject({
      windows: [{ duration_s: 5, requests: 10 }],
      held_out: [],
      notes: [],
    });
  });

  test('of requests at one instant lasts a second, and keeps them together', async () => {
    const { durationS, requests, notes } = await load(arrivingAt([7, 7, 7]));
    expect([durationS, requests.map((request) => request.atS)]).toEqual([1, [0, 0, 0]]);
    expect(notes).toEqual([expect.stringContaining('one instant')]);
  });

  test('holds its start and not its end', async () => {
    const { requests } = await load(HOUR, { start: 10, duration: 4 });
    expect(requests).toMatchObject([
      { atS: 0, inputTokens: 6 },
      { atS: 2, inputTokens: 7 },
    ]);
  });

  test("is cut at the trace's end, so that its rate stays true", async () => {
    expect(await load(HOUR, { start: '55m', duration: '10m' })).toMatchObject({
      windows: [{ duration_s: 300, requests: 150 }],
      notes: [expect.stringContaining('lasts 300 s, not 600 s')],
    });
  });

  test.each([
    [{ start: '2h' }, /trace ends at 3598 s/],
    [{ start: 0.5, duration: 1 }, /no request/],
  ])('%j is refused', async (window, message) => {
    expect(await problemsOf(load(HOUR, window))).toEqual([
      { key: 'trace.window', message: expect.stringMatching(message) },
    ]);
  });

  test('held-out windows may come before it, and pass over quiet stretches', async () => {
    const times = [...range(100, 0.1), 15, ...range(200, 0.1).map((at) => at + 50)];
    const { held_out } = await load(arrivingAt(times), { start: 50, duration: 10 });
    expect(held_out.map((window) => window.start_s)).toEqual([0, 60]);
  });

  test('finds a stray row far from its neighbours in time', async () => {
    const { requests } = await load(arrivingAt([...range(9000), 3000.5]), { start: 3000, duration: 2 });
    expect(requests.map((request) => request.inputTokens)).toEqual([3001, 9001, 3002]);
  });
});

describe('coarse times', () => {
  const ticks = range(400).map((i) => 3 * Math.floor(i / 10));
  const volleys = arrivingAt(ticks.map((at) => (at % 9 === 6 ? at - 0.001 : at)));

  test('are spread over their own tick, and noted', async () => {
    const { requests, notes, durationS } = await load(volleys);
    expect([notes, durationS]).toEqual([[expect.stringContaining('ticks of 3 s')], 120]);
    const delays = requests.map((request) => request.atS - ticks[request.inputTokens - 1]);
    expect(delays).toHaveLength(400);
    expect(delays.every((delay) => delay >= -0.001 && delay < 3)).toBe(true);
    for (const second of [0, 1, 2]) {
      expect(delays.filter((delay) => Math.floor(delay) === second).length).toBeGreaterThan(100);
    }
  });

  test('put each request in exactly one of two windows that split a tick', async () => {
    const parts = await Promise.all([load(volleys, { duration: 10 }), load(volleys, { start: 10 })]);
    const rows = (trace) => trace.requests.map((request) => request.inputTokens);
    expect(parts.flatMap(rows)).toEqual(rows(await load(volleys)));
  });

  test('are not seen in a fine clock with real bursts', async () => {
    const random = seededRandom(1);
    const times = range(50).flatMap(() => Array(5).fill(100 * random()));
    const { requests, notes } = await load(arrivingAt(times));
    expect([notes, new Set(requests.map((request) => request.atS)).size]).toEqual([[], 50]);
  });
});

test('a large file is surveyed once, and again when it changes', async () => {
  const before = process.env.XDG_CACHE_HOME;
  process.env.XDG_CACHE_HOME = scratchFolder();
  try {
    const padded = (seconds) => `${arrivingAt(seconds)}${`# ${'x'.repeat(2 ** 20)}\n`.repeat(5)}`;
    const path = scratchFile('large.jsonl', padded([1, 2, 3]));
    const times = async () =>
      (await readWindow({ path }, { start_s: 0, duration_s: 9 })).requests.map((request) => request.atS);
    const folder = join(process.env.XDG_CACHE_HOME, 'redline', 'traces');
    const remembered = () => readdirSync(folder).map((name) => statSync(join(folder, name)).ino);

    expect(await times()).toEqual([0, 1, 2]);
    const first = remembered();
    expect(await times()).toEqual([0, 1, 2]);
    expect(remembered()).toEqual(first);

    writeFileSync(path, padded([5, 7, 9]));
    expect(await times()).toEqual([0, 2, 4]);
    expect(remembered()).toHaveLength(1);
  } finally {
    if (before === undefined) delete process.env.XDG_CACHE_HOME;
    else process.env.XDG_CACHE_HOME = before;
  }
});

test('a window deep in a large file is read from a bookmark, plain or gzipped', async () => {
  const rows = range(9000).map((i) => `${i},${i + 1},5,"é${i % 3 ? '' : '\r\n'}${'語'.repeat(100)}"`);
  const table = `\ufeffTimestamp,Request tokens,Response tokens,Note\r\n${rows.join('\r\n')}`;
  for (const content of [table, gzipSync(table)]) {
    const { requests } = await load(content, { start: 8190, duration: 5 });
    expect(requests.map((request) => request.inputTokens)).toEqual([8191, 8192, 8193, 8194, 8195]);
  }
});
