import { setTimeout as sleep } from 'node:timers/promises';
import { RedlineError } from '../../support/errors.js';
import { type Lock, tryLock } from '../../system/lock.js';

export async function waitForLock(path: string, timeoutMs: number): Promise<Lock> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const lock = tryLock(path);
    if (lock) return lock;
    if (Date.now() > deadline) {
      throw new RedlineError(
        `another process holds ${path}`,
        'It may run on another machine or in another container that shares this folder.',
      );
    }
    await sleep(200);
  }
}
