import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'csv-parse/sync';
import { row, storedStudy } from '../store/studies.js';
import { redline } from '../support/cli.js';

test('a rate and a price give the GPUs and the cost, which later drawings keep', async () => {
  const { dir, folder } = storedStudy();
  const { stdout } = await redline(['report', 'chat', '--store', dir, '--rate', '148', '--price', '2.5']);
  // 14.8 req/s on 2 GPUs fits exactly 10 times; the baseline's 10 req/s needs 15 copies.
  expect(stdout).toMatch(/best +10 +20 \(likely 20 to 24\) +50\.00 +93\.84\n +baseline +15 +30 /);
  rmSync(join(folder, 'report.html'));
  const again = await redline(['report', 'chat', '--store', dir, '--json']);
  expect(JSON.parse(again.stdout).costs[0]).toMatchObject({ name: 'best', gpus: 20, per_hour: 50 });
  for (const name of ['report.html', 'report.md']) {
    expect(readFileSync(join(folder, name), 'utf8')).toContain('Carrying 148 req/s at 2.5 a GPU-hour');
  }
});

test('rows come as CSV, in which an error is no formula, and missing ones are named', async () => {
  const { dir, folder } = storedStudy({ withFiles: 1 });
  const errors = ['=HYPERLINK("x"),\n1', '@SUM(1)', 'plain'];
  const lines = errors.map((error) => `${JSON.stringify(row({ error, due_ms: -5 }))}\n`);
  writeFileSync(join(folder, 'trials/1/probe-1.jsonl'), lines.join(''));
  const { stdout, stderr } = await redline(['report', 'chat', '--store', dir, '--rows', 'csv']);
  const rows = parse(stdout, { columns: true });
  expect(rows).toHaveLength(253);
  expect(rows[0]).toMatchObject({ trial: '1', probe: '1', simulated: 'false', due_ms: '-5' });
  expect(rows.slice(0, 3).map(({ error }) => error)).toEqual([`'${errors[0]}`, `'${errors[1]}`, 'plain']);
  expect(stderr).toContain('rows are missing for trial 2');
});

test("one trial's rows come as JSON Lines", async () => {
  const { dir } = storedStudy();
  const { stdout } = await redline(['report', 'chat', '--store', dir, '--rows', 'jsonl', '--trial', '2']);
  const trials = stdout.match(/.+/g).map((line) => JSON.parse(line).trial);
  expect(trials).toEqual(Array(300).fill(2));
});

test.each([
  [['--price', '2'], '--price: needs --rate'],
  [['--trial', '9'], 'chat has no trial 9'],
])('%j is bad input', async (args, message) => {
  const outcome = await redline(['report', 'chat', '--store', storedStudy().dir, ...args]);
  expect(outcome).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
