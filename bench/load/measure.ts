import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { procFile } from '../../src/host/process/launch.js';
import { sum } from '../../src/support/numbers.js';
import { ownProcesses } from '../support/processes.js';
import type { Served } from './server.js';
import type { Tool, Traffic } from './tools.js';

const TICKS_PER_S = 100;
const SAMPLE_MS = 500;

export interface Measured extends Served {
  cpuS: number;
  /** Holds what the tool wrote. */
  dir: string;
}

/** Runs one tool to its end against a server of its own. */
export async function measure(tool: Tool, traffic: Traffic, folder: string): Promise<Measured> {
  const dir = mkdtempSync(join(folder, `${tool.name}-`));
  const server = fork(fileURLToPath(new URL('server.ts', import.meta.url)), [String(traffic.stepMs)]);
  try {
    const [port] = await once(server, 'message');
    const cpuS = await cpuSecondsOf(tool.program!, tool.args(`http://127.0.0.1:${port}`, traffic, dir), dir);
    server.send('report');
    const [served] = await once(server, 'message');
    return { ...served, cpuS, dir };
  } finally {
    server.kill();
    await once(server, 'exit');
  }
}

/**
 * The kernel totals the CPU of processes that were waited for, which misses workers that outlive their parent.
 * Sampling sees those, and misses each one's last moments. Both are lower bounds, so the higher is taken.
 */
async function cpuSecondsOf(program: string, args: string[], dir: string): Promise<number> {
  const others = new Set(ownProcesses().map(({ pid }) => pid));
  const sampled = new Map<number, number>();
  const sampler = setInterval(() => {
    for (const { pid } of ownProcesses().filter(({ pid }) => !others.has(pid))) {
      sampled.set(pid, ticksOf(pid).own || (sampled.get(pid) ?? 0));
    }
  }, SAMPLE_MS);
  const before = ticksOf(process.pid).children;
  const files = ['stdout', 'stderr'].map((name) => openSync(join(dir, name), 'w'));
  const [code] = await once(spawn(program, args, { cwd: dir, stdio: ['ignore', ...files] }), 'exit');
  clearInterval(sampler);
  files.forEach(closeSync);
  if (code !== 0) throw new Error(`${program} exited with ${code}; see ${dir}`);
  return Math.max(ticksOf(process.pid).children - before, sum(sampled.values())) / TICKS_PER_S;
}

function ticksOf(pid: number): { own: number; children: number } {
  const stat = procFile(pid, 'stat');
  const times = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11, 15)
    .map(Number);
  return { own: sum(times.slice(0, 2)), children: sum(times.slice(2)) };
}
