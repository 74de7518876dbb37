import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, isPortFree } from '../../host/ports.js';
import { tryLock } from '../../system/lock.js';
import { log } from '../../system/log.js';
import { startWorkers } from '../start.js';
import { type DevServer, LOCAL_NAMESPACE, startDevServer } from './dev-server.js';
import { thisProcess } from './process-identity.js';
import type { Ports, Publication, StackFolder, StackOptions } from './stack-folder.js';
import { waitForLock } from './wait-for-lock.js';

/** Where the `temporal` program and its users look first. */
const USUAL_PORTS: Ports = { server: 7233, ui: 8233 };
const START_ATTEMPTS = 3;

/**
 * Makes this process the owner of the local stack, until nobody holds it or `signal` aborts.
 * Returns false, having done nothing, if another process owns it.
 */
export async function serveStack(
  folder: StackFolder,
  options: StackOptions,
  hooks: { signal: AbortSignal; onServing?(): void },
): Promise<boolean> {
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
    folder.release(idle.owner);
    lock.release();
  }
}

async function serve(
  folder: StackFolder,
  idle: Publication,
  { signal, onServing }: { signal: AbortSignal; onServing?: () => void },
): Promise<void> {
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
      folder.publish({ ...idle, ports, serving: { address, ui_url: uiUrl } });
      log.info({ address, ui: uiUrl }, 'the local stack is up');
      onServing?.();
      const broken = Promise.race([workers.failed, server.failed]);
      const check = new AbortController();
      broken.catch((error: unknown) => check.abort(error));
      while (!signal.aborted && folder.holders().length > 0) {
        check.signal.throwIfAborted();
        await sleep(100);
      }
    } finally {
      withdraw(folder, { ...idle, ports });
      await workers.stop();
    }
  } finally {
    await server.stop();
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

/** A dev server that comes back at the same address when it dies, where the workers find it again. */
class RestartingServer {
  readonly address: string;
  readonly uiUrl: string | null;
  /** Rejects if the server cannot be brought back. */
  readonly failed: Promise<void>;
  private stopping = false;

  private constructor(
    private readonly dir: string,
    readonly ports: Ports,
    private server: DevServer,
  ) {
    this.address = server.address;
    this.uiUrl = server.uiUrl;
    this.failed = this.keepAlive();
    this.failed.catch(() => {});
  }

  static start(dir: string, wanted: Ports): Promise<RestartingServer> {
    const orFree = async (port: number): Promise<number> => ((await isPortFree(port)) ? port : freePort());
    // Another process may take a port between the check and the server's start.
    return withRetries(async () => {
      const ports = { server: await orFree(wanted.server), ui: await orFree(wanted.ui) };
      return new RestartingServer(dir, ports, await startOn(dir, ports));
    });
  }

  async stop(): Promise<void> {
    this.stopping = true;
    await this.server.stop();
    await this.failed.catch(() => {});
  }

  private async keepAlive(): Promise<void> {
    while (!this.stopping) {
      const exit = await this.server.exited;
      if (this.stopping) return;
      log.warn(exit, 'the Temporal server ended; starting it again');
      this.server = await withRetries(() => startOn(this.dir, this.ports));
    }
    await this.server.stop();
  }
}

function startOn(dir: string, ports: Ports): Promise<DevServer> {
  return startDevServer({ dir, port: ports.server, ui: true, uiPort: ports.ui });
}

async function withRetries<T>(start: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (attempt === START_ATTEMPTS) throw error;
      log.warn({ err: error }, 'the Temporal server did not start; trying again');
      await sleep(500 * attempt);
    }
  }
}
