import { expect, test } from '@jest/globals';
import { redline } from '../support/cli.js';
import { dataFile, describeWithData, scratchFile, scratchFolder } from '../support/files.js';
import { arrivingAt, range } from './support.js';

test('prints the chosen window and the busiest', async () => {
  const path = scratchFile('trace.jsonl', arrivingAt([...range(240), ...range(60).map((at) => at + 180.3)]));
  const { code, stdout } = await redline(['trace', path, '--window', '1m+60s']);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^mooncake trace: 300 requests/);
  expect(stdout).toMatch(/^window +60 s +60 s +60 +1 /m);
  expect(stdout).toMatch(/^busiest +180 s +60 s +120 +2 /m);
});

test('a bad row or option exits 2 and prints no result', async () => {
  const path = scratchFile('trace.jsonl', `${arrivingAt([0])}oops\n`);
  for (const [args, message] of [
    [[], `${path}:2`],
    [['--window', '10m'], 'START+DURATION'],
  ]) {
    expect(await redline(['trace', path, '--json', ...args])).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  }
});

describeWithData('published traces', () => {
  test.each([
    ['mooncake_conversation_first30min.jsonl', 'mooncake', 5719, 0, 1797, 12_870.1, 345.7, 'ticks of 3 s'],
    ['mooncake_synthetic.jsonl', 'mooncake', 3993, 0, 1022, 15_325.5, 149.1, undefined],
    ['azure_2023_conv_first30min.csv', 'azure', 10_101, 0, 1798.9, 1242.6, 217.4, undefined],
    ['bailian_traceA_sample.jsonl', 'bailian', 43, 0, 74.2, 1668.1, 353.6, undefined],
    ['burstgpt_1_first203.csv', 'burstgpt', 194, 9, 33_861, 591.4, 289.7, 'ticks of 1 s'],
  ])('%s', async (name, format, requests, skipped, spanS, meanInput, meanOutput, ticks) => {
    const summary = JSON.parse((await redline(['trace', dataFile(`traces/${name}`), '--json'])).stdout);
    expect(summary).toMatchObject({ format, requests, skipped, duration_s: expect.closeTo(spanS, 1) });
    expect(summary.input_tokens.total / (requests + skipped)).toBeCloseTo(meanInput, 1);
    expect(summary.output_tokens.total / (requests + skipped)).toBeCloseTo(meanOutput, 1);
    expect(/ticks of \S+ s/.exec(summary.notes.join())?.[0]).toBe(ticks);
  });
});

test('rows outside the window are not kept in memory', async () => {
  const rows = range(600_000).map((i) => `${Math.floor(i / 4)},100,10\n`);
  const path = scratchFile('long.csv', `Timestamp,Request tokens,Response tokens\n${rows.join('')}`);
  const env = { NODE_OPTIONS: '--max-old-space-size=24', XDG_CACHE_HOME: scratchFolder() };
  const { stdout, stderr } = await redline(['trace', path, '--window', '40h+60s', '--json'], { env });
  expect(stderr).toBe('');
  expect(JSON.parse(stdout)).toMatchObject({
    requests: 600_000,
    windows: [{ requests: 240 }],
    held_out: [{ requests: 240 }, { requests: 240 }, { requests: 240 }],
    notes: [expect.stringContaining('ticks of 1 s')],
  });
});
