import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { tryLock } from '../../system/lock.js';
import { log } from '../../system/log.js';
import { startWorkers } from '../start.js';
import { thisProcess } from './process-identity.js';
import { RestartingServer } from './restarting-server.js';
import {
  LOCAL_NAMESPACE,
  type Ports,
  type Publication,
  type ServingStack,
  type StackFolder,
  type StackOptions,
} from './stack-folder.js';
import { waitForLock } from './wait-for-lock.js';

/** Where the `temporal` program and its users look first. */
const USUAL_PORTS: Ports = { server: 7233, ui: 8233 };

interface Hooks {
  signal: AbortSignal;
  onServing?: (stack: ServingStack) => void;
}

/**
 * Makes this process the owner of the local stack, until nobody holds it or `signal` aborts.
 * Returns false, having done nothing, if another process owns it.
 */
export async function serveStack(folder: StackFolder, options: StackOptions, hooks: Hooks): Promise<boolean> {
  folder.create();
  const lockPath = join(folder.dir, 'lock');
  let lock = tryLock(lockPath);
  // A rival that has just won the lock is about to publish.
  for (let tries = 0; !lock && tries < 50; tries++) {
    if (folder.publication()) return false;
    await sleep(100);
    lock = tryLock(lockPath);
  }
  lock ??= await waitForLock(lockPath, 0);

  const ports = folder.lastPublication()?.ports ?? USUAL_PORTS;
  const idle: Publication = { owner: thisProcess(), options, ports, serving: null };
  try {
    folder.publish(idle);
    await serve(folder, idle, hooks);
    return true;
  } finally {
    lock.release();
  }
}

async function serve(folder: StackFolder, idle: Publication, { signal, onServing }: Hooks): Promise<void> {
  const server = await RestartingServer.start(folder.dir, idle.ports);
  try {
    const { address, uiUrl, ports } = server;
    const workers = await startWorkers({
      ...idle.options,
      temporal: { connectionOptions: { address }, namespace: LOCAL_NAMESPACE },
      storeDir: folder.storeDir,
      control: true,
      requireApproval: true,
    });
    try {
      const stack = { ...idle, ports, serving: { address, ui_url: uiUrl } };
      folder.publish(stack);
      log.info({ address, ui: uiUrl }, 'the local stack is up');
      onServing?.(stack);
      await whileHeld(folder, signal, Promise.race([workers.failed, server.failed]));
    } finally {
      withdraw(folder, { ...idle, ports });
      await workers.stop();
    }
  } finally {
    await server.stop();
  }
}

async function whileHeld(folder: StackFolder, signal: AbortSignal, failed: Promise<void>): Promise<void> {
  const broken = new AbortController();
  failed.catch((error: unknown) => broken.abort(error));
  while (!signal.aborted && folder.holders().length > 0) {
    await sleep(200);
    broken.signal.throwIfAborted();
  }
}

/** Tells newcomers to wait for the next stack. A full disk must not keep this one from stopping. */
function withdraw(folder: StackFolder, idle: Publication): void {
  log.info('the local stack is stopping');
  try {
    folder.publish(idle);
  } catch (error) {
    log.warn({ err: error }, 'could not withdraw the address');
  }
}
