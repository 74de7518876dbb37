import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { replay } from '../../src/load/replay.js';
import { judge } from '../../src/slo/judge.js';
import { InputError } from '../../src/support/errors.js';
import { quantile } from '../../src/support/numbers.js';
import { eventually } from '../support/cli.js';
import { scratchFile, scratchFolder } from '../support/files.js';
import { startServer, traceFile } from './fixtures.js';

const slo = { pass_rate: 0.95, ttft_ms: 5000, tpot_ms: 1000 };

function run(
  server,
  path,
  { seconds = 1, early_stop = 'never', rowsPath = null, keys, concurrency, ...hooks } = {},
) {
  const trace = { path, request_mode: 'chat', time_scale: 1, length_scale: 1, ...keys };
  const window = { start_s: 0, duration_s: seconds };
  const plan = { measurement: 0, window, seed: 0, sampling_u: 1, concurrency, early_stop, pace: null };
  const signal = new AbortController().signal;
  return replay({ target: server.target, trace, slo, plan, rowsPath }, { signal, ...hooks });
}

const median = (values) => quantile(Float64Array.from(values).sort(), 0.5);
const rowsAt = (path) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const allClosed = (server) => eventually(async () => (await server.seen()).every(({ open }) => !open));

test("TTFT is within 3 ms, and TPOT within 1%, of the server's own record", async () => {
  const trace = traceFile(40, 47, () => ({ output_length: 21 }));
  let error;
  // Other programs on the machine only ever add to the error, so a disturbed run is repeated.
  for (let attempt = 0; attempt < 5 && !(error?.ttftMs < 3 && error.tpot < 0.01); attempt++) {
    const server = await startServer({ ttftMs: 80, tpotMs: 20 });
    const tally = await run(server, trace, { seconds: 2 });
    const seen = await server.seen();
    error = {
      ttftMs: Math.abs(tally.ttft_ms.p50 - median(seen.map(({ ttftMs }) => ttftMs))),
      tpot: Math.abs(tally.tpot_ms.p50 / median(seen.map(({ tpotMs }) => tpotMs)) - 1),
    };
  }
  expect(error.ttftMs).toBeLessThan(3);
  expect(error.tpot).toBeLessThan(0.01);
});

test("the server sees exact lengths and the trace's prefix reuse, salted anew for each replay", async () => {
  const lines = [
    { input_length: 1100, output_length: 3, hash_ids: [1, 2, 3] },
    { input_length: 1500, output_length: 1, hash_ids: [1, 2, 4] },
    { input_length: 100_000, output_length: 9, hash_ids: Array.from({ length: 196 }, (_, k) => 10 + k) },
  ];
  const [server, trace] = [await startServer(), traceFile(3, 100, (index) => lines[index])];
  const rowsPath = join(scratchFolder(), 'probes', '1.jsonl');
  const tally = await run(server, trace, { rowsPath });
  await run(server, trace);

  const bodies = (await server.seen())
    .map(({ body }) => body)
    .sort((a, b) => a.prompt.length - b.prompt.length);
  const [first, firstAgain, second, , long] = bodies;
  for (const [index, body] of [first, second, long].entries()) {
    expect([body.prompt.length, body.max_tokens]).toEqual([
      lines[index].input_length,
      lines[index].output_length,
    ]);
  }
  expect(second.prompt.slice(0, 1024)).toEqual(first.prompt.slice(0, 1024));
  expect(second.prompt.slice(1024, 1028)).not.toEqual(first.prompt.slice(1024, 1028));
  expect(firstAgain.prompt.slice(0, 4)).not.toEqual(first.prompt.slice(0, 4));
  expect(tally).toMatchObject({ passed: 3, input_tokens: 102_600, output_tokens: 13, estimated: 0 });
  expect(rowsAt(rowsPath)).toMatchObject(
    [3, 1, 9].map((output_tokens) => ({ output_tokens, finished: true })),
  );
});

test('a later turn follows the reply and its delay, with the prompt before it and the same id', async () => {
  const later = { timestamp: undefined, delay: 200, input_length: 900 };
  const trace = traceFile(3, 10, (i) => ({ session_id: i % 2, hash_ids: undefined, ...(i === 2 && later) }));
  const server = await startServer({ ttftMs: 300 });
  const rowsPath = join(scratchFolder(), 'rows.jsonl');
  await run(server, trace, { rowsPath, keys: { conversation_id: { header: 'x-chat', field: 'meta.chat' } } });

  const seen = await server.seen();
  const second = seen.pop();
  const [first] = seen.filter(({ headers }) => headers['x-chat'] === second.headers['x-chat']);
  expect(new Set(seen.map(({ body }) => body.meta.chat)).size).toBe(2);
  expect(second.body.meta.chat).toBe(second.headers['x-chat']);
  expect(second.body.prompt.slice(0, 40)).toEqual(first.body.prompt);
  expect(second.receivedMs - first.receivedMs).toBeGreaterThan(500);
  const rows = rowsAt(rowsPath);
  expect(rows[2].due_ms - rows[0].last_token_ms).toBeGreaterThan(199.9);
});

test('a fixed concurrency goes round the window', async () => {
  const server = await startServer({ ttftMs: 100 });
  const rowsPath = join(scratchFolder(), 'rows.jsonl');
  const tally = await run(server, traceFile(3, 400), { seconds: 2, concurrency: 2, rowsPath });
  const rows = rowsAt(rowsPath);
  const openAt = (ms) =>
    rows.filter((row) => row.sent_ms <= ms && !(row.finished && row.last_token_ms <= ms));
  expect(Math.max(...rows.map((row) => openAt(row.sent_ms).length))).toBe(2);
  expect(tally.passed).toBeGreaterThan(3);
  expect(tally.request_rate).toBe(tally.passed / 2);
});

test('real messages go to the chat endpoint, salted, and come back in no result', async () => {
  const messages = [{ role: 'user', content: 'my secret' }];
  const trace = traceFile(2, 300, () => ({ input_length: undefined, messages }));
  const server = await startServer({ fault: 'echo', faultAfter: 1 });
  const rowsPath = join(scratchFolder(), 'rows.jsonl');
  const tally = await run(server, trace, { rowsPath });
  expect((await server.seen())[0]).toMatchObject({
    url: '/v1/chat/completions',
    body: { max_tokens: 5, messages: [{ content: expect.stringMatching(/^\[\w+\] my secret$/) }] },
  });
  expect(tally).toMatchObject({ passed: 1, errors: [{ message: expect.stringMatching(/^HTTP 400/) }] });
  expect(JSON.stringify([tally, rowsAt(rowsPath)])).not.toContain('secret');
});

test('sends do not wait for replies, and a cut drain closes every socket', async () => {
  const server = await startServer({ tpotMs: 50 });
  const progress = [];
  const trace = traceFile(30, 30, () => ({ output_length: 5000 }));
  const tally = await run(server, trace, { onProgress: (report) => progress.push(report) });
  expect(tally).toMatchObject({ passed: 30, ended: 'complete', errors: [] });
  expect(progress.at(-1)).toMatchObject({ sent: 30, requests: 30, left_s: 0 });
  await allClosed(server);
});

test.each([
  ['http_error', 'HTTP 503: queue is full'],
  ['dribble', 'error in the stream: 語 🙂'],
  ['cut', 'the connection broke'],
  ['reset', 'the connection broke'],
])('the fault %s is a miss, and stops a hopeless probe', async (fault, message) => {
  const server = await startServer({ fault });
  const tally = await run(server, traceFile(40, 311), { seconds: 13, early_stop: 'hopeless' });
  expect(tally).toMatchObject({
    ended: 'stopped_early',
    errors: [{ message: expect.stringContaining(message) }],
  });
  expect(judge(tally, slo).verdict).toBe('fail');
});

test('a reset on a reused socket is retried once', async () => {
  const rowsPath = join(scratchFolder(), 'rows.jsonl');
  const tally = await run(await startServer({ fault: 'reset_reused' }), traceFile(6, 303), {
    seconds: 2,
    rowsPath,
  });
  expect(tally.passed).toBe(6);
  expect(rowsAt(rowsPath).some((row) => row.retried)).toBe(true);
});

test.each([2, 4])('a server that dies after %i of 5 requests voids the probe', async (faultAfter) => {
  const tally = await run(await startServer({ fault: 'exit', faultAfter }), traceFile(5, 101));
  expect(judge(tally, slo)).toMatchObject({ verdict: 'void', reason: expect.stringContaining('died') });
});

test('engineDied ends the replay with its tally, and signal rejects it', async () => {
  const [server, trace] = [await startServer({ ttftMs: 600_000 }), traceFile(100, 997)];
  const [died, stop] = [new AbortController(), new AbortController()];
  const tally = await run(server, trace, {
    seconds: 100,
    engineDied: died.signal,
    onProgress: () => died.abort(),
  });
  expect(tally).toMatchObject({ ended: 'engine_died', requests: 100 });

  const onProgress = ({ sent }) => sent > 1 && stop.abort(new Error('enough'));
  await expect(run(server, trace, { seconds: 100, signal: stop.signal, onProgress })).rejects.toThrow(
    'enough',
  );
  await allClosed(server);
});

test('rows that cannot be written do not lose the tally', async () => {
  const rowsPath = join(scratchFile('a-file', ''), 'rows.jsonl');
  expect((await run(await startServer(), traceFile(3, 11), { rowsPath })).passed).toBe(3);
});

test('an InputError crosses the thread as itself', async () => {
  const path = join(scratchFolder(), 'missing.jsonl');
  const error = await run(await startServer(), path).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(path);
});
