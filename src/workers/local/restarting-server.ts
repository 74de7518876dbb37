import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, isPortFree } from '../../host/ports.js';
import { log } from '../../system/log.js';
import { type DevServer, startDevServer } from './dev-server.js';
import type { Ports } from './stack-folder.js';

const START_ATTEMPTS = 3;

/** A dev server that comes back at the same address when it dies, where the workers find it again. */
export class RestartingServer {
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
