import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { startDevServer } from '../../src/workers/local/dev-server.js';
import { eventually } from '../support/cli.js';
import { scratchFolder } from '../support/files.js';
import { newProject, processesOf } from './project.js';

const ENGINE = 'sim/main.js';
const probing = ({ output }) => eventually(() => output.stderr.includes('probe 1'), 60_000);
const summaryOf = ({ cwd }, name) =>
  JSON.parse(readFileSync(join(cwd, '.redline', name, 'summary.json'), 'utf8'));

test('a bad trace is refused, with its line, before anything starts', async () => {
  const project = newProject();
  const spec = project.spec('bad');
  appendFileSync(join(project.cwd, 'bad.jsonl'), '\n{"timestamp": 2000, "input_length": "many"}\n');
  const { code, stdout, stderr } = await project.run('run', spec, '--json');
  expect([code, stdout]).toEqual([2, '']);
  expect(stderr).toContain('bad.jsonl:41');
  expect(existsSync(join(project.cwd, '.redline'))).toBe(false);
});

test("a problem that a host finds points at the spec's line", async () => {
  const project = newProject();
  const engine = { kind: 'sim', args: { 'tensor-parallel-size': 2 } };
  const { code, stderr } = await project.run('run', project.spec('big', { engine, hardware: { gpus: 1 } }));
  expect([code, stderr]).toEqual([2, expect.stringMatching(/big\.json:\d+: hardware\.gpus/)]);
});

test('a missed SLO exits with 3 and clean JSON, and the store then answers alone', async () => {
  const project = newProject();
  const { code, stdout, stderr } = await project.run(
    'run',
    project.spec('tight'),
    '--set',
    'slo.ttft_ms=0.01',
    '--json',
  );
  expect(code).toBe(3);
  expect(JSON.parse(stdout)).toEqual(summaryOf(project, 'tight'));
  expect(stderr).toMatch(/trial 1: probe 1: fail .*simulated/);
  await eventually(() => processesOf(project).length === 0, 2000);

  expect(await project.json('list')).toMatchObject([{ name: 'tight', trials: 1 }]);
  expect(await project.json('status', 'tight')).toMatchObject({ name: 'tight', waiting_for: null });
  expect((await project.run('report', 'tight')).stdout).toMatch(/^FAIL .*simulated/);
  expect(await project.run('logs', 'tight')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/KV cache/),
  });
  expect(processesOf(project)).toEqual([]);
});

test('Ctrl-C, kill -9 and down each stop the engine and leave the study to be resumed', async () => {
  const project = newProject();
  const spec = project.spec('long', {}, 600);
  const ends = [
    [({ child }) => child.kill('SIGINT'), 130],
    [({ child }) => child.kill('SIGKILL'), null],
    [() => project.run('down'), 130],
  ];
  for (const [index, [end, code]] of ends.entries()) {
    const run = project.start('run', spec);
    await eventually(
      () => processesOf(project, '--port').some((pid) => processesOf(project, ENGINE).includes(pid)),
      60_000,
    );
    await end(run);
    expect(await run.ended).toMatchObject({
      code,
      stderr: expect.stringContaining(index ? 'Re-attached' : 'Started'),
    });
    await eventually(() => processesOf(project).length === 0, 15_000);
  }
  expect((await project.json('status', 'long')).status).toBe('running');
  const offline = await project.run('logs', 'long');
  expect(offline).toMatchObject({ code: 0, stdout: expect.stringMatching(/KV cache/) });

  const changed = await project.run('run', spec, '--set', 'slo.ttft_ms=300');
  expect(changed).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/slo\.ttft_ms: 5000 -> 300[^]*--seed-from/),
  });
  expect((await project.run('cancel', 'long')).code).toBe(0);
  expect(summaryOf(project, 'long').status).toBe('canceled');
});

test('a second run keeps the stack when the first ends, and replaces it when it dies', async () => {
  const project = newProject();
  const spec = project.spec('shared', {}, 8);
  const first = project.start('run', spec);
  await eventually(() => first.output.stderr.includes('Started'), 60_000);
  const second = project.start('run', spec, '--json');
  await eventually(() => second.output.stderr.includes('Re-attached'));
  const [owner] = processesOf(project, 'local/main.js');

  first.child.kill('SIGINT');
  expect((await first.ended).stderr).toContain('The study goes on');
  await probing(second);
  expect(processesOf(project, 'local/main.js')).toEqual([owner]);

  process.kill(owner, 'SIGKILL');
  const { code, stdout } = await second.ended;
  expect([code, JSON.parse(stdout).status]).toEqual([0, 'completed']);
});

test('demo goes on with an interrupted demo, and otherwise takes the next free name', async () => {
  const project = newProject();
  const demo = async () => (await project.json('demo', '--detach')).name;
  expect([await demo(), await demo()]).toEqual(['demo', 'demo']);
  await project.json('cancel', 'demo');
  expect(await demo()).toBe('demo-2');
});

test('as a client of a cluster, run waits for a worker, outlasts an outage and keeps a copy of the result', async () => {
  const dir = scratchFolder();
  let server = await startDevServer({ dir, ui: false });
  try {
    const client = newProject({ TEMPORAL_ADDRESS: server.address });
    const run = client.start('run', client.spec('remote'), '--json');
    await eventually(() => run.output.stderr.includes('waiting for a worker'));
    await server.stop();
    await eventually(() => run.output.stderr.includes('waiting for the Temporal server'), 60_000);
    server = await startDevServer({ dir, ui: false, port: Number(server.address.split(':')[1]) });

    const worker = newProject().start('worker', '--address', server.address);
    const { code, stdout } = await run.ended;
    expect([code, JSON.parse(stdout)]).toEqual([0, summaryOf(client, 'remote')]);
    expect(existsSync(client.stackFile)).toBe(false);

    const stranger = newProject({ TEMPORAL_ADDRESS: server.address });
    expect(await stranger.json('list')).toMatchObject([{ name: 'remote', status: 'completed' }]);
    expect((await stranger.run('logs', 'remote')).stdout).toMatch(/KV cache/);

    worker.child.kill('SIGTERM');
    expect(await worker.ended).toMatchObject({ code: 0, stderr: expect.stringContaining('access control') });
  } finally {
    await server.stop();
  }
});
