import { readFileSync } from 'node:fs';

/** One process, told apart from any later one that gets its pid, also after a reboot. */
export interface ProcessIdentity {
  pid: number;
  born: string | null;
}

export function thisProcess(): ProcessIdentity {
  return { pid: process.pid, born: birthOf(process.pid) };
}

export function isAlive({ pid, born }: ProcessIdentity): boolean {
  return born !== null && birthOf(pid) === born;
}

/** The boot and the clock tick at which the process began. Null if it has ended. */
function birthOf(pid: number): string | null {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    // The fields after the program's name, which may itself hold spaces and brackets.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, startTick] = [fields[0], fields[19]];
    const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
    return state === 'Z' ? null : `${boot}.${startTick}`;
  } catch {
    return null;
  }
}
