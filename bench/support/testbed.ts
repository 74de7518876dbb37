import { mkdirSync, mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { connect } from '../../src/workers/connection.js';
import { startDevServer, type DevServer } from '../../src/workers/local/dev-server.js';
import { startRedline, waitFor, type Running } from './processes.js';

const READY_MS = 120_000;

/** A real Temporal server and `redline worker` processes, with all their files in one new folder. */
export class Testbed {
  readonly dir = mkdtempSync(join(tmpdir(), 'redline-bench-'));
  /** By name. The one named `control` runs the workflows and owns the store. */
  readonly workers = new Map<string, Running>();
  server!: DevServer;
  client!: Client;

  static async start(): Promise<Testbed> {
    const bed = new Testbed();
    await bed.startServer();
    bed.client = await connect({ connectionOptions: { address: bed.server.address }, namespace: 'default' });
    return bed;
  }

  /** Called again, it keeps the port and the database. */
  async startServer(): Promise<void> {
    const port = this.server && Number(this.server.address.split(':')[1]);
    this.server = await startDevServer({ dir: this.folder('server'), port, ui: false });
  }

  /** A worker's store is the folder of its name. */
  folder(name: string): string {
    mkdirSync(join(this.dir, name), { recursive: true });
    return join(this.dir, name);
  }

  /** Runs a command as a client of the server, with its output in `NAME.log`. */
  redline(name: string, args: string[]): Running {
    const env = {
      TEMPORAL_ADDRESS: this.server.address,
      XDG_STATE_HOME: this.dir,
      REDLINE_LOCK_DIR: this.folder('locks'),
    };
    return startRedline(args, env, this.logOf(name));
  }

  startWorker(name: string, simGpus: number): Running {
    const role = name === 'control' ? ['control'] : ['host', '--name', name, '--sim-gpus', String(simGpus)];
    const worker = this.redline(name, ['worker', '--store', this.folder(name), '--role', ...role]);
    this.workers.set(name, worker);
    return worker;
  }

  /** Starts workers and waits until each has said that it is ready. */
  async addWorkers(names: string[], simGpus = 8): Promise<void> {
    for (const name of names) this.startWorker(name, simGpus);
    const isReady = (name: string) => readFileSync(this.logOf(name), 'utf8').includes('the worker is ready');
    if (!(await waitFor(() => names.every(isReady), READY_MS)))
      throw new Error(`A worker did not start: see ${this.dir}.`);
  }

  async stop(): Promise<void> {
    const workers = [...this.workers.values()];
    this.workers.clear();
    for (const { child } of workers) child.kill('SIGTERM');
    await Promise.all(workers.map(({ ended }) => ended));
    await this.client.connection.close();
    await this.server.stop();
  }

  private logOf(name: string): string {
    return join(this.dir, `${name}.log`);
  }
}

/** `host-1` and on. */
export function hostNames(from: number, to: number): string[] {
  return Array.from({ length: to - from + 1 }, (_, offset) => `host-${from + offset}`);
}
