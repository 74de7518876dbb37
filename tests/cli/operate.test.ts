import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { builtFile } from '../../src/system/paths.js';
import { findTemporal } from '../../src/workers/local/temporal-program.js';
import { eventually, start } from '../support/cli.js';
import { newProject } from './project.js';

/** Unlike plain `sim`, a named program needs approval. */
const COMMAND = [process.execPath, builtFile('sim/main.js')];

function statusWhen(project, name, check) {
  return eventually(async () => {
    const status = await project.json('status', name);
    return check(status) && status;
  }, 60_000);
}

test('every command has an example in its help', async () => {
  const project = newProject();
  const names = [...(await project.run('--help')).stdout.matchAll(/^ {2}([a-z]+) {2}/gm)].map(
    ([, name]) => name,
  );
  expect(names).toContain('worker');
  for (const name of names) expect((await project.run('help', name)).stdout).toContain(`redline ${name}`);
});

test.each([
  [['worker'], 'no Temporal address'],
  [['up', '--gpus', '3-1'], 'Expected indices'],
  [['status', '../elsewhere'], 'A name must'],
  [['pause', 'nobody'], 'no study named nobody'],
  [['propose', 'chat', '--set', 'oops'], 'FLAG=VALUE'],
  [['extend', 'chat'], '--trials'],
])('%j is bad input, and leaves no store behind', async (args, cause) => {
  const project = newProject();
  expect(await project.run(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  expect(existsSync(join(project.cwd, '.redline'))).toBe(false);
});

test('a detached study is paused, extended, given a config, relieved of a trial and finished', async () => {
  const project = newProject();
  const fields = {
    engine: { kind: 'sim', command: COMMAND },
    search: { max_trials: 2, max_parallel_trials: 1 },
  };
  expect(await project.json('run', project.spec('chat', fields, 600), '--detach')).toMatchObject({
    status: 'running',
  });
  await statusWhen(project, 'chat', ({ live }) => live[1]?.left_s > 0);
  const log = project.start('logs', 'chat', '--follow');

  await project.json('pause', 'chat');
  await project.json('extend', 'chat', '--trials', '3');
  await project.json('propose', 'chat', '--set', 'max_num_seqs=48', '--set', 'env.TUNED=yes');
  expect(await project.json('status', 'chat')).toMatchObject({ paused: true, budget: { max_trials: 5 } });
  expect(await project.run('cancel', 'chat', '--trial', '9')).toMatchObject({ code: 2 });
  await project.json('cancel', 'chat', '--trial', '1');
  expect(await log.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/KV cache/) });

  await project.json('resume', 'chat');
  const { trials } = await statusWhen(project, 'chat', ({ trials }) => trials[1]?.launch);
  expect(trials).toMatchObject([{ outcome: 'canceled' }, { args: { 'max-num-seqs': 48 } }]);

  await project.json('finish', 'chat');
  expect((await project.json('report', 'chat')).status).not.toBe('running');
  expect(await project.run('pause', 'chat')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('has ended'),
  });
});

test('a mistyped flag is corrected by retry on the stopped study, which the next run finishes', async () => {
  const project = newProject();
  const spec = project.spec('typo', {
    engine: { kind: 'sim', command: COMMAND, args: { 'max-num-sqs': 8 } },
  });
  expect(await project.run('run', spec)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^BROKE[^]*bad_flag/),
  });

  const retry = await project.run('retry', 'typo', '--set', 'max-num-sqs=null', '--set', 'max-num-seqs=8');
  expect(retry).toMatchObject({ code: 0, stderr: expect.stringContaining('goes on at the next') });
  expect((await project.json('run', spec)).trials.at(-1)).toMatchObject({
    outcome: 'measured',
    args: { 'max-num-seqs': 8 },
  });
});

test('a study started through Temporal waits until approve has shown and allowed its command', async () => {
  const project = newProject();
  const { address } = await project.json('up');
  const engine = { kind: 'sim', command: COMMAND, env: { GREETING: 'hello' } };
  const trace = { path: join(project.cwd, 'other.jsonl') };
  const input = readFileSync(join(project.cwd, project.spec('other', { engine, trace })), 'utf8');
  const workflow = ['--type', 'study', '--task-queue', 'redline', '--workflow-id', 'other', '--input', input];
  await start(await findTemporal(), ['workflow', 'start', '--address', address, ...workflow]).ended;
  await statusWhen(project, 'other', ({ waiting_for }) => waiting_for?.includes('redline approve'));

  const { stdout } = await project.run('approve', 'other');
  expect(stdout).toContain(COMMAND[1]);
  expect(stdout).toContain('GREETING="hello"');
  await statusWhen(project, 'other', ({ status }) => status === 'completed');

  const next = project.spec('next', { engine, trace });
  const seeded = await project.json('run', next, '--seed-from', '.redline/other');
  expect(seeded.trials[0].origin.study).toBe('other');
  expect((await project.json('seed', 'other', '--from', 'next')).study).toBe('other');
  expect(await project.run('seed', 'other', '--from', 'nobody')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"nobody" is neither'),
  });
});
