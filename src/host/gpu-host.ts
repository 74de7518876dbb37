import { mkdir, realpath } from 'node:fs/promises';
import { join, resolve, sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Gpu, Grant, HostReport } from '../study/fleet.js';
import { InputError, RedlineError, messageOf } from '../support/errors.js';
import type { Lock } from '../system/lock.js';
import { log } from '../system/log.js';
import { sweepContainers } from './engine/docker.js';
import type { Devices } from './gpus/devices.js';
import { findDevices, type InventoryOptions } from './gpus/inventory.js';
import { GpuLocks, releaseAll } from './gpus/locks.js';
import { Lease } from './lease.js';
import { isPortFree } from './ports.js';
import { sweepLedger } from './supervisor.js';

/** Long enough for the engines of a killed worker to be ended. */
const LEASE_WAIT_MS = 20_000;
const LEASE_POLL_MS = 200;
const LEDGER = '.launches';
const LOCKED = 'is locked by another lease';

export interface HostOptions extends InventoryOptions {
  nameHost(gpuKind: string): string;
  /** How long a lease waits for busy GPUs. */
  leaseWaitMs?: number;
  /** Where other hosts reach this one. */
  address?: string;
}

/** The granted GPUs could not be had in time. Nothing is held, and a later attempt may succeed. */
export class GpusBusy extends RedlineError {
  override name = 'GpusBusy';
}

/** One host for each kind of GPU, once the processes that a killed worker left in this folder are ended. */
export async function openHosts(options: HostOptions): Promise<GpuHost[]> {
  const { address } = options;
  if (address !== undefined && !(await isPortFree(0, address)))
    throw new InputError([{ key: '--advertise', message: `${address} is not an address of this machine` }]);
  const dir = resolve(options.dir);
  await mkdir(dir, { recursive: true });
  await Promise.all([sweepLedger(join(dir, LEDGER)), sweepContainers()]);
  const kinds = await findDevices({ ...options, dir: await realpath(dir) });
  return kinds.map(
    (devices) =>
      new GpuHost(
        options.nameHost(devices.kind),
        dir,
        devices,
        options.leaseWaitMs ?? LEASE_WAIT_MS,
        address,
      ),
  );
}

/** A worker's GPUs of one kind, and its leases on them. */
export class GpuHost {
  readonly gpuKind: string;
  readonly gpus: Gpu[];
  private readonly locks: GpuLocks;
  /** From the moment that a lease is asked for until it has ended or failed. */
  private readonly claims = new Map<Grant, Promise<Lease>>();
  private readonly listeners: (() => void)[] = [];
  private readonly closed = new AbortController();
  private foreign = new Map<number, string>();

  constructor(
    readonly name: string,
    readonly dir: string,
    private readonly devices: Devices,
    private readonly leaseWaitMs: number,
    readonly address?: string,
  ) {
    this.gpuKind = devices.kind;
    this.gpus = devices.gpus;
    this.locks = new GpuLocks(devices.lockFolder);
  }

  async report(): Promise<HostReport> {
    // A lease that opens or ends during the look is still this worker's own.
    const before = this.claimed();
    const foreign = await this.findUse(this.gpus.filter(({ index }) => !before.includes(index)));
    for (const index of this.claimed()) foreign.delete(index);
    for (const [index, reason] of foreign) {
      if (!this.foreign.has(index)) log.info({ host: this.name }, `skipping GPU ${index}, which ${reason}`);
    }
    this.foreign = foreign;
    return {
      host: this.name,
      machine: this.devices.machine,
      ...(this.address !== undefined && { address: this.address }),
      gpus: this.gpus.map((gpu) => ({ ...gpu, foreign: foreign.has(gpu.index) })),
      leases: [...this.claims.keys()].map(({ id }) => id),
    };
  }

  /** The indices of the GPUs that leases hold or are about to take. */
  claimed(): number[] {
    return [...this.claims.keys()].flatMap(indicesOf);
  }

  /** Calls the listener whenever a lease opens, ends or fails. */
  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** Locks the granted GPUs once nobody uses them, or throws GpusBusy. `signal` only ends the wait. */
  async lease(grant: Grant, folder: string, signal: AbortSignal): Promise<Lease> {
    const claim = { ...grant }; // Its own key, even if a grant is tried twice.
    const opening = this.open(
      claim,
      resolve(this.dir, folder),
      AbortSignal.any([signal, this.closed.signal]),
    );
    this.claims.set(claim, opening);
    try {
      return await opening;
    } catch (error) {
      this.claims.delete(claim);
      throw error;
    } finally {
      this.changed();
    }
  }

  /** Ends every lease, and refuses new ones. */
  async close(): Promise<void> {
    this.closed.abort(new RedlineError(`Host ${this.name} is shutting down.`));
    await Promise.allSettled([...this.claims.values()].map(async (opening) => (await opening).close()));
  }

  private async open(grant: Grant, folder: string, signal: AbortSignal): Promise<Lease> {
    if (!`${folder}${sep}`.startsWith(join(this.dir, sep)))
      throw new Error(`${folder} is outside ${this.dir}.`);
    const gpus = indicesOf(grant).map((index) => {
      const gpu = this.gpus.find((gpu) => gpu.index === index);
      // The worker may have restarted with fewer GPUs since it last reported.
      if (!gpu) throw new GpusBusy(`Host ${this.name} has no GPU ${index}.`);
      return gpu;
    });
    await mkdir(folder, { recursive: true }).catch((error: unknown) =>
      log.warn({ folder, reason: messageOf(error) }, 'cannot make a folder for logs'),
    );
    const locks = await this.acquire(gpus, signal);
    const onClosed = () => {
      this.claims.delete(grant);
      this.changed();
    };
    const ledger = join(this.dir, LEDGER);
    return new Lease({ grant, folder, devices: this.devices, gpus, locks, ledger, onClosed });
  }

  /** Holds nothing between tries, so that two workers cannot each wait for the other's half. */
  private async acquire(gpus: Gpu[], signal: AbortSignal): Promise<Lock[]> {
    const deadline = performance.now() + this.leaseWaitMs;
    for (;;) {
      signal.throwIfAborted();
      const attempt = this.locks.tryAll(gpus);
      const obstacles =
        'taken' in attempt ? new Map([[attempt.taken.index, LOCKED]]) : await this.inUse(gpus);
      if ('locks' in attempt) {
        if (obstacles.size === 0 && !signal.aborted) return attempt.locks;
        releaseAll(attempt.locks);
      }
      signal.throwIfAborted();
      if (performance.now() >= deadline) {
        const reasons = [...obstacles].map(([index, reason]) => `GPU ${index} ${reason}`);
        throw new GpusBusy(`On ${this.name}, ${reasons.join('; ')}.`);
      }
      await sleep(LEASE_POLL_MS * (0.5 + Math.random()));
    }
  }

  private async findUse(gpus: Gpu[]): Promise<Map<number, string>> {
    const use = await this.inUse(gpus);
    for (const gpu of gpus.filter(({ index }) => !use.has(index))) {
      const reason = await this.locks.isLocked(gpu).then((locked) => locked && LOCKED, unreadable);
      if (reason) use.set(gpu.index, reason);
    }
    return use;
  }

  /** A GPU that cannot be read is not known to be free. */
  private async inUse(gpus: Gpu[]): Promise<Map<number, string>> {
    if (gpus.length === 0) return new Map();
    try {
      const use = await this.devices.inUse();
      return new Map([...use].filter(([index]) => gpus.some((gpu) => gpu.index === index)));
    } catch (error) {
      return new Map(gpus.map(({ index }) => [index, unreadable(error)]));
    }
  }

  private changed(): void {
    for (const listener of this.listeners) listener();
  }
}

function indicesOf(grant: Grant): number[] {
  return [...new Set(grant.placements.flatMap(({ gpus }) => gpus))];
}

function unreadable(error: unknown): string {
  return `cannot be checked (${messageOf(error)})`;
}
