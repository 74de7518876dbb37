import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { procFile } from '../../src/host/process/launch.js';
import { builtFile } from '../../src/system/paths.js';

/** Every process that this one starts inherits the mark, and so do theirs. Only marked processes are signalled. */
const MARK = `REDLINE_BENCH_RUN=${(process.env.REDLINE_BENCH_RUN = randomUUID())}`;

export interface OwnProcess {
  pid: number;
  parent: number;
  command: string;
}

/** The live processes that descend from this benchmark, also those that have lost their parent. */
export function ownProcesses(): OwnProcess[] {
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid > 0 && pid !== process.pid && isOwn(pid))
    .map((pid) => ({
      pid,
      parent: Number(/^PPid:\s+(\d+)/m.exec(procFile(pid, 'status'))?.[1]),
      command: procFile(pid, 'cmdline').replaceAll('\0', ' '),
    }));
}

/** False if the process has ended. */
export function signalOwn(pid: number | undefined, signal: NodeJS.Signals): boolean {
  try {
    return pid !== undefined && isOwn(pid) && process.kill(pid, signal);
  } catch {
    return false;
  }
}

function isOwn(pid: number): boolean {
  return procFile(pid, 'environ').split('\0').includes(MARK);
}

export interface Running {
  child: ChildProcess;
  /** The exit code, or null after a signal. */
  ended: Promise<number | null>;
}

/** Starts `redline`, with its output appended to a file. It gets SIGTERM should the benchmark be killed. */
export function startRedline(args: string[], env: NodeJS.ProcessEnv, logPath: string): Running {
  const log = openSync(logPath, 'a');
  const argv = ['--pdeathsig', 'TERM', process.execPath, builtFile('cli/main.js'), ...args];
  const child = spawn('setpriv', argv, { env: { ...process.env, ...env }, stdio: ['ignore', log, log] });
  closeSync(log);
  return { child, ended: once(child, 'exit').then(([code]) => code as number | null) };
}

/** Polls until `check` gives something truthy. Undefined if it has not in time. */
export async function waitFor<T>(check: () => T | Promise<T>, timeoutMs: number): Promise<T | undefined> {
  for (const deadline = performance.now() + timeoutMs; performance.now() < deadline; await sleep(200)) {
    const value = await check();
    if (value) return value;
  }
}
