import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname } from 'node:path';
import { Connection } from '@temporalio/client';
import { expect, test } from '@jest/globals';
import { newProject, processesOf } from '../../cli/project.js';
import { eventually } from '../../support/cli.js';

async function answers(address) {
  const connection = await Connection.connect({ address, connectTimeout: 1000 }).catch(() => null);
  await connection?.close();
  return connection !== null;
}

test('concurrent ups share one stack, which replaces a dead server, and down ends all of it', async () => {
  const project = newProject();
  const [stack, same] = await Promise.all([project.json('up'), project.json('up')]);
  expect(same).toEqual(stack);
  expect(stack.address).toMatch(/^127\.0\.0\.1:\d+$/);
  expect(statSync(dirname(project.stackFile)).mode & 0o777).toBe(0o700);
  expect(await project.run('up', '--sim-gpus', '2')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('redline down'),
  });

  const [server] = processesOf(project, 'start-dev');
  process.kill(server, 'SIGKILL');
  await eventually(() => processesOf(project, 'start-dev').some((pid) => pid !== server));
  await eventually(() => answers(stack.address));
  expect(await project.json('up')).toEqual(stack);

  expect(await project.json('down')).toEqual({ stopped: true });
  await eventually(() => processesOf(project).length === 0, 2000);
  expect(await project.json('down')).toEqual({ stopped: false });
});

test('after kill -9, the published address and pid are not trusted', async () => {
  const project = newProject();
  const first = await project.json('up');
  process.kill(first.pid, 'SIGKILL');
  await eventually(() => processesOf(project).length === 0, 15_000);

  // Other programs now have its pid and its port.
  const heir = spawn('sleep', ['100']);
  const squatter = createServer((socket) => socket.destroy());
  await once(squatter.listen(Number(first.address.split(':')[1]), '127.0.0.1'), 'listening');
  try {
    const stale = JSON.parse(readFileSync(project.stackFile, 'utf8'));
    writeFileSync(project.stackFile, JSON.stringify({ ...stale, owner: { ...stale.owner, pid: heir.pid } }));
    expect(await project.json('down')).toEqual({ stopped: false });

    const second = await project.json('up');
    expect(second.address).not.toBe(first.address);
    expect(await answers(second.address)).toBe(true);
    expect([heir.exitCode, heir.signalCode]).toEqual([null, null]);

    await project.run('down');
    squatter.close();
    expect((await project.json('up')).address).toBe(second.address);
  } finally {
    heir.kill();
    squatter.close();
  }
});

test('up --foreground owns the stack until SIGTERM', async () => {
  const project = newProject();
  const { child, output, ended } = project.start('up', '--foreground');
  await eventually(() => output.stdout.includes('Temporal'));
  expect((await project.json('up')).pid).toBe(child.pid);
  expect((await project.run('up', '--foreground')).stderr).toContain('already runs');

  child.kill('SIGTERM');
  expect((await ended).code).toBe(0);
  await eventually(() => processesOf(project).length === 0, 2000);
});

test('a stack that cannot start gives its reason, and leaves nothing running', async () => {
  const project = newProject();
  const { code, stderr } = await project.run('up', '--devices', 'missing.yaml');
  expect([code, stderr]).toEqual([2, expect.stringContaining('missing.yaml')]);
  await eventually(() => processesOf(project).length === 0, 5000);
});
