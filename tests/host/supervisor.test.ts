import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { supervise, sweepLedger } from '../../src/host/supervisor.js';
import { isLocked, tryLock } from '../../src/system/lock.js';
import { eventually } from '../support/cli.js';
import { scratchFile, scratchFolder } from '../support/files.js';
import { FAMILY, OWNER, familyIn, isAlive, orphanedFamily, startOwner, survivors } from './fixtures/index.js';

function run(argv, options = {}) {
  const lines = [];
  return { lines, ...supervise({ argv, env: process.env, onLine: (line) => lines.push(line), ...options }) };
}

async function runFamily(options = {}, argv = FAMILY) {
  const program = run(argv, options);
  const family = await familyIn(() => program.lines.join('\n'));
  expect(survivors(family)).toHaveLength(6);
  return { ...program, family };
}

const allGone = (family) => eventually(() => survivors(family).length === 0, 15_000);

describe('no descendant survives', () => {
  test('a stop, which spares another launch', async () => {
    const [one, other] = await Promise.all([runFamily(), runFamily()]);
    await Promise.all([one.stop(), one.stop()]);
    expect(survivors(one.family)).toEqual([]);
    expect(await one.exited).toEqual({ code: null, signal: 'SIGTERM', spawnError: null });
    expect(survivors(other.family)).toHaveLength(6);
    await other.stop();
  });

  test("the program's own death, which is told at once", async () => {
    const { family, exited } = await runFamily();
    process.kill(family.engine, 'SIGKILL');
    expect((await exited).signal).toBe('SIGKILL');
    expect(isAlive(family.stubborn)).toBe(true);
    await allGone(family);
  });

  test('kill -9 of the owner, and the lock is held until the last is gone', async () => {
    const lock = join(scratchFolder(), 'gpu.lock');
    const { child, ended, family } = await startOwner({ lock });
    child.kill('SIGKILL');
    await ended;
    await eventually(async () => !(await isLocked(lock)), 15_000);
    expect(survivors(family).filter((kind) => kind !== 'supervisor')).toEqual([]);
    await allGone(family);
  });

  test('kill -9 of the supervisor', async () => {
    const { family, exited } = await runFamily();
    process.kill(family.supervisor, 'SIGKILL');
    expect((await exited).signal).toBe('SIGKILL');
    expect(survivors(family)).toEqual([]);
  });

  test("kill -9 of both, once the ledger is swept; a live owner's launch is spared", async () => {
    const ledger = scratchFolder();
    const [orphans, live] = await Promise.all([orphanedFamily(ledger), runFamily({ ledger })]);
    expect(survivors(orphans)).toHaveLength(5);

    await sweepLedger(ledger);
    expect(survivors(orphans)).toEqual([]);
    expect(survivors(live.family)).toHaveLength(6);
    await live.stop();
    expect(readdirSync(ledger)).toEqual([]);
  });

  test('the stop of an outer launch', async () => {
    const { family, stop } = await runFamily({}, [...OWNER, JSON.stringify({ argv: FAMILY })]);
    await stop();
    expect(survivors(family)).toEqual([]);
  });

  test('a stop right after the start', async () => {
    const { exited, stop } = run(['sleep', '300']);
    await stop();
    expect((await exited).signal).toBe('SIGTERM');
  });
});

test('a program may finish its shutdown', async () => {
  const script = `process.on('SIGTERM', () => setTimeout(() => { console.log('saved'); process.exit(0); }, 200));
    console.log('up'); setInterval(() => {}, 1000);`;
  const { lines, exited, stop } = run([process.execPath, '-e', script]);
  await eventually(() => lines.length > 0);
  await stop();
  expect([lines, (await exited).code]).toEqual([['up', 'saved'], 0]);
});

test('the program inherits none of the locks', async () => {
  const folder = scratchFolder();
  const locks = Array.from({ length: 24 }, (_, i) => tryLock(join(folder, `${i}`)));
  const { family, stop } = await runFamily({ holdFds: locks.map(({ fd }) => fd) });
  const locksOf = (pid) =>
    readdirSync(`/proc/${pid}/fd`).filter((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`).startsWith(folder));
  expect([locksOf(family.supervisor).length, locksOf(family.engine).length]).toEqual([24, 0]);
  await stop();
  for (const lock of locks) lock.release();
});

test('arguments, folder and environment arrive as given', async () => {
  const cwd = scratchFolder();
  const script = 'JSON.stringify([process.argv[1], process.cwd(), process.env.A, "PATH" in process.env])';
  const { lines, exited } = run([process.execPath, '-p', script, '$(id); *\n'], { cwd, env: { A: 'é' } });
  await exited;
  expect(JSON.parse(lines[0])).toEqual(['$(id); *\n', cwd, 'é', false]);
});

test.each([
  [['redline-no-such-program'], /ENOENT/],
  [['nul\0byte'], /null bytes/],
])('%j cannot be started', async (argv, reason) => {
  expect(await run(argv).exited).toEqual({
    code: null,
    signal: null,
    spawnError: expect.stringMatching(reason),
  });
});

test('all output is told and logged, without secrets, before the exit', async () => {
  const logPath = scratchFile('engine.log', 'earlier\n');
  const script = 'printf "10%%\\r20%%\\r\\nkey hf_s3cret\\nlast" >&2; exit 3';
  const { lines, exited } = run(['sh', '-c', script], { logPath, redact: ['hf_s3cret'] });
  expect((await exited).code).toBe(3);
  expect(lines).toEqual(['10%', '20%', 'key [redacted]', 'last']);
  expect(readFileSync(logPath, 'utf8')).toBe('earlier\n10%\n20%\nkey [redacted]\nlast\n');
});

test('a full disk and a ledger that cannot be written stop nothing', async () => {
  const ledger = scratchFile('not-a-folder', '');
  const { lines, exited, stop } = run(['seq', '50000'], { logPath: '/dev/full', ledger });
  expect((await exited).code).toBe(0);
  await stop();
  expect(lines).toHaveLength(50_000);
});
