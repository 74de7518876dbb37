import { chmodSync, lstatSync, mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Gpu } from '../../study/fleet.js';
import { RedlineError } from '../../support/errors.js';
import { isLocked, tryLock, type Lock } from '../../system/lock.js';

/** Not `os.tmpdir()`: TMPDIR differs between accounts and jobs, and they must all meet here. */
const MACHINE_FOLDER = '/tmp/redline-gpu-locks';

/** One lock for each GPU id, against the other workers of the machine, whichever account runs them. */
export class GpuLocks {
  private readonly folder: string;

  constructor(private readonly ownFolder?: string) {
    this.folder = resolve(ownFolder ?? (process.env.REDLINE_LOCK_DIR || MACHINE_FOLDER));
    this.makeFolder();
  }

  /** All of the locks, or none and the first GPU that is taken. */
  tryAll(gpus: Gpu[]): { locks: Lock[] } | { taken: Gpu } {
    this.makeFolder(); // Cleaners of /tmp may have removed it.
    const locks: Lock[] = [];
    try {
      for (const gpu of gpus) {
        const lock = tryLock(this.pathOf(gpu), { everyAccount: true });
        if (!lock) return { taken: gpu };
        locks.push(lock);
      }
      return { locks };
    } finally {
      if (locks.length < gpus.length) releaseAll(locks);
    }
  }

  isLocked(gpu: Gpu): Promise<boolean> {
    return isLocked(this.pathOf(gpu));
  }

  private pathOf(gpu: Gpu): string {
    return join(this.folder, `${encodeURIComponent(gpu.id)}.lock`);
  }

  private makeFolder(): void {
    const created = mkdirSync(this.folder, { recursive: true }) !== undefined;
    // Like /tmp itself: everyone may add a file, and nobody remove another's.
    if (created && !this.ownFolder) chmodSync(this.folder, 0o1777);
    // Any account could have left a link under the well-known name. One that the user names is the user's own.
    if (this.folder === MACHINE_FOLDER && lstatSync(this.folder).isSymbolicLink()) {
      throw new RedlineError(
        `${this.folder} is a link, and must be a folder.`,
        'Remove it, or give every worker of this machine the same REDLINE_LOCK_DIR.',
      );
    }
  }
}

export function releaseAll(locks: Lock[]): void {
  for (const lock of locks) lock.release();
}
