import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, existsSync, fchmodSync, openSync } from 'node:fs';
import { RedlineError, messageOf } from '../support/errors.js';

// Node has no flock(2), so flock(1) locks a descriptor that it inherits. The lock belongs to the open file, which
// outlives that program, and ends when the last copy of the descriptor closes, also by kill -9.

export interface Lock {
  /** A child process that inherits it holds the lock too. */
  fd: number;
  release(): void;
}

const { O_CREAT, O_EXCL, O_NOFOLLOW, O_NONBLOCK, O_RDONLY, O_RDWR } = constants;
/** In a shared folder, another account may have left a link or a pipe under the name. */
const WARY = O_NOFOLLOW | O_NONBLOCK;
const TAKEN = 75;
const FLOCK_ARGS = ['--nonblock', '--conflict-exit-code', String(TAKEN), '3'];

/** Takes an exclusive lock on a file, which is made if need be. Null if it is held, also by this process. */
export function tryLock(path: string, { everyAccount = false } = {}): Lock | null {
  const fd = everyAccount ? openForEveryAccount(path) : openSync(path, O_RDWR | O_CREAT | WARY, 0o600);
  const { status, error, stderr } = spawnSync('flock', ['--exclusive', ...FLOCK_ARGS], {
    stdio: ['ignore', 'ignore', 'pipe', fd],
  });
  if (status !== 0) {
    closeSync(fd);
    if (status === TAKEN) return null;
    throw cannotLock(path, error ?? String(stderr).trim());
  }
  let held = true;
  return {
    fd,
    release() {
      if (held) closeSync(fd);
      held = false;
    },
  };
}

/** Looks by taking a shared lock for a moment: lookers never see each other, but a `tryLock` may have to retry. */
export async function isLocked(path: string): Promise<boolean> {
  if (!existsSync(path)) return false;
  const fd = openSync(path, O_RDONLY | WARY);
  const flock = spawn('flock', ['--shared', ...FLOCK_ARGS], { stdio: ['ignore', 'ignore', 'ignore', fd] });
  closeSync(fd);
  const [status] = (await once(flock, 'exit').catch((error: unknown) => {
    throw cannotLock(path, error);
  })) as [number | null];
  return status !== 0;
}

/** Creates and opens in separate steps: `fs.protected_regular` refuses O_CREAT on another account's file. */
function openForEveryAccount(path: string): number {
  try {
    const fd = openSync(path, O_RDONLY | O_CREAT | O_EXCL, 0o444);
    fchmodSync(fd, 0o444); // Whatever the umask.
    return fd;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    return openSync(path, O_RDONLY | WARY);
  }
}

function cannotLock(path: string, cause: unknown): RedlineError {
  return new RedlineError(
    `Cannot lock ${path}: ${messageOf(cause)}`,
    'redline needs the flock program (util-linux) and a file system with locks.',
  );
}
