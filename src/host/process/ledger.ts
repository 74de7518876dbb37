import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../support/errors.js';
import { tryLock } from '../../system/lock.js';
import { log } from '../../system/log.js';
import { endLaunch } from './launch.js';
import { within } from '../within.js';

// A ledger is a folder with an empty file for each launch, named by its id and locked by the worker that owns it.
// It finds the launches whose worker and supervisor were both killed.

const SWEEP_TIMEOUT_MS = 10_000;

/** Returns a function that strikes the launch out again. A full disk does not stop a launch. */
export function recordLaunch(ledger: string, id: string): () => void {
  const path = join(ledger, id);
  try {
    mkdirSync(ledger, { recursive: true, mode: 0o700 });
    const lock = tryLock(`${path}.new`); // Locked before a sweep can see it.
    renameSync(`${path}.new`, path);
    return () => {
      lock?.release();
      remove(path);
    };
  } catch (error) {
    log.warn({ ledger, reason: messageOf(error) }, 'cannot record a launch');
    return () => {};
  }
}

/** Ends what is left of the launches whose worker is dead, and leaves those of live workers alone. */
export async function sweepLedger(ledger: string): Promise<void> {
  if (!existsSync(ledger)) return;
  const ids = readdirSync(ledger).filter((name) => /^\d+$/.test(name));
  const sweeps = ids.map(async (id) => {
    const lock = tryLock(join(ledger, id));
    if (!lock) return;
    await endLaunch(id);
    remove(join(ledger, id));
    lock.release();
  });
  if (!(await within(SWEEP_TIMEOUT_MS, Promise.all(sweeps)))) {
    log.warn({ ledger }, 'processes of an earlier worker have not ended yet');
  }
}

function remove(path: string): void {
  try {
    rmSync(path, { force: true });
  } catch (error) {
    log.warn({ path, reason: messageOf(error) }, 'cannot remove the record of a launch');
  }
}
