import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RunningEngine } from '../host/engine/running-engine.js';
import type { GpuHost } from '../host/gpu-host.js';
import type { Lease } from '../host/lease.js';
import type { Grant } from '../study/fleet.js';
import { RedlineError } from '../support/errors.js';

/** An activity can reach the worker just before the one that holds its lease. */
const ARRIVAL_WAIT_MS = 5000;
const ARRIVAL_POLL_MS = 10;
/** A lease that has ended can still be asked how long it was held. */
const REMEMBER_MS = 60_000;

/** A lease that an activity holds, and the engine that runs under it. */
export interface Holding {
  lease: Promise<Lease>;
  engine?: RunningEngine;
  /** Aborts once another host of the lease is lost. */
  peerLost?: AbortSignal;
  end: AbortController;
  ended: AbortSignal;
  /** Resolves once every process is gone and the GPUs are free. */
  heldSeconds: Promise<number>;
}

/** The leases of one host, by the token that each of a trial's activities brings. */
export class Holdings {
  private readonly byId = new Map<string, Holding>();

  constructor(private readonly host: GpuHost) {}

  /** Holds the grant until it is ended or `canceled`. Rejects if the GPUs cannot be had. */
  async hold(grant: Grant, folder: string, canceled: AbortSignal): Promise<void> {
    const end = new AbortController();
    const ended = AbortSignal.any([end.signal, canceled]);
    const lease = this.host.lease(grant, folder, ended);
    const held = lease.then(async (taken) => {
      const takenAt = performance.now();
      if (!ended.aborted) await once(ended, 'abort');
      await taken.close();
      return (performance.now() - takenAt) / 1000;
    });
    this.byId.set(grant.id, { lease, end, ended, heldSeconds: held.catch(() => 0) });
    await held.finally(() => setTimeout(() => this.byId.delete(grant.id), REMEMBER_MS).unref());
  }

  /** Refuses an unknown token: a restarted worker may have leased those GPUs again. */
  async find(id: string): Promise<Holding> {
    for (let waitedMs = 0; waitedMs < ARRIVAL_WAIT_MS; waitedMs += ARRIVAL_POLL_MS) {
      const holding = this.byId.get(id);
      if (holding) return holding;
      await sleep(ARRIVAL_POLL_MS);
    }
    throw new RedlineError(`${this.host.name} no longer holds the lease`);
  }

  async end(id: string): Promise<number> {
    const holding = await this.find(id);
    holding.end.abort();
    return holding.heldSeconds;
  }
}
