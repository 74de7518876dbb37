import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

// A launch is a program and all its descendants. They are known by their process group and by two marks that they
// inherit, which find those that left the group.

/** From SIGTERM to SIGKILL. Short, as a canceled trial must free its GPUs in five seconds. */
const GRACE_MS = 2000;
const POLL_MS = 25;
const TAG_PREFIX = 'REDLINE_LAUNCH_';

export function newLaunchId(): string {
  return String(randomInt(2 ** 40, 2 ** 48));
}

/** The first mark: a variable whose name holds the id, so that a launch inside another carries both. */
export function tagOf(id: string): Record<string, string> {
  return { [TAG_PREFIX + id]: '1' };
}

/** The tags of the launches that this process is itself a part of. */
export function inheritedTags(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith(TAG_PREFIX)));
}

/**
 * The second mark, for descendants that clear their environment or write a process title over it: the id as the soft
 * limit on file locks, which Linux hands down and shows but does not enforce. Without prlimit, the tag must do.
 */
export function markDescendants(id: string): void {
  spawnSync('prlimit', ['--pid', String(process.pid), `--locks=${id}:`], { stdio: 'ignore' });
}

/** Sends SIGTERM, and later SIGKILL, to each process of a launch. Resolves only when none is left. */
export async function endLaunch(id: string, group?: number): Promise<void> {
  const killAt = performance.now() + GRACE_MS;
  const asked = new Set<number>();
  for (let round = 0; ; round++) {
    const pids = processesOf(id, group);
    // One empty look is no proof: a process may have forked and exited while /proc was being read.
    if (pids.length === 0 && processesOf(id, group).length === 0) return;
    for (const pid of pids) {
      if (performance.now() >= killAt) send(pid, 'SIGKILL');
      else if (!asked.has(pid)) send(pid, 'SIGTERM');
      asked.add(pid);
    }
    await sleep(round < 200 ? POLL_MS : 1000); // A process stuck in a driver can take for ever.
  }
}

function processesOf(id: string, group: number | undefined): number[] {
  const limit = new RegExp(`^Max file locks +${id} `, 'm');
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid > 0 && pid !== process.pid && send(pid, 0))
    .filter((pid) => {
      const stat = procFile(pid, 'stat');
      const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      const [state, pgid, threads] = [fields[0], Number(fields[2]), Number(fields[17])];
      // A zombie has let go of everything, unless some of its threads still run.
      if (stat === '' || (state === 'Z' && threads <= 1)) return false;
      return (
        pgid === group ||
        limit.test(procFile(pid, 'limits')) ||
        `\0${procFile(pid, 'environ')}`.includes(`\0${TAG_PREFIX}${id}=`)
      );
    });
}

/** Empty if the process has just ended, or is not ours to read. */
export function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

/** False if the process has ended, or is another user's. */
function send(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}
