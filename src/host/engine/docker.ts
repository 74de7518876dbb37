import { execFile } from 'node:child_process';
import { readdir, rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { tryLock } from '../../system/lock.js';
import { log } from '../../system/log.js';
import { stateFolder } from './state-folder.js';

/** Its value is the id of one launch. */
export const LABEL = 'redline.launch';

const DOCKER_TIMEOUT_MS = 30_000;
const REMOVALS = 10;
const REMOVAL_PAUSE_MS = 200;

/** What a docker command prints. Null if it fails. */
export function docker(words: string[]): Promise<string | null> {
  return new Promise((resolve) => {
    execFile('docker', words, { timeout: DOCKER_TIMEOUT_MS }, (error, output) =>
      resolve(error ? null : output),
    );
  });
}

/** A file for each launch that may have a container, locked by the worker that owns it. */
export function containerLedger(): string {
  return stateFolder('containers', hostname());
}

/** Whether no container of this launch is left. */
export async function removeContainers(launch: string): Promise<boolean> {
  for (let round = 0; round < REMOVALS; round++) {
    const listed = await docker(['ps', '--all', '--quiet', '--filter', `label=${LABEL}=${launch}`]);
    if (listed === null) break;
    if (listed.trim() === '') return true;
    // That fails while docker is itself removing the container.
    if ((await docker(['rm', '--force', ...listed.trim().split(/\s+/)])) === null)
      await sleep(REMOVAL_PAUSE_MS);
  }
  log.warn({ label: `${LABEL}=${launch}` }, 'cannot make sure that the containers with this label are gone');
  return false;
}

/** Removes the containers of this account's dead workers. Where there were none, docker is not run. */
export async function sweepContainers({ keepRecords = false } = {}): Promise<void> {
  const ledger = containerLedger();
  const launches = (await readdir(ledger).catch(() => [])).filter((name) => /^\d+$/.test(name));
  const sweeps = launches.map(async (launch) => {
    const lock = tryLock(join(ledger, launch));
    if (!lock) return;
    try {
      if ((await removeContainers(launch)) && !keepRecords) await rm(join(ledger, launch), { force: true });
    } finally {
      lock.release();
    }
  });
  await Promise.all(sweeps);
}
