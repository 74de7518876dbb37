import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Gpu, Grant } from '../study/fleet.js';
import type { GpuUsage } from '../study/probe.js';
import type { Lock } from '../system/lock.js';
import type { Devices } from './gpus/devices.js';
import { releaseAll } from './gpus/locks.js';
import { Sampler } from './gpus/sampler.js';
import type { Site, SpawnOptions } from './site.js';
import { supervise, type Supervised } from './supervisor.js';
import { within } from './within.js';

/** Memory is free a moment after its process ends. If it is not, the GPU is reported as in use until it is. */
const MEMORY_WAIT_MS = 2000;
const MEMORY_POLL_MS = 100;

export interface LeaseParts {
  grant: Grant;
  folder: string;
  devices: Devices;
  gpus: Gpu[];
  locks: Lock[];
  ledger: string;
  onClosed: () => void;
}

/** Locked GPUs, and the owner of every process that runs on them. */
export class Lease implements Site {
  readonly grant: Grant;
  readonly folder: string;
  private readonly programs: Supervised[] = [];
  private sampler: Sampler | undefined;
  private closing: Promise<void> | undefined;
  private readonly end = new AbortController();

  constructor(private readonly parts: LeaseParts) {
    this.grant = parts.grant;
    this.folder = parts.folder;
  }

  /** Aborts just before its processes are ended. */
  get ending(): AbortSignal {
    return this.end.signal;
  }

  spawn({ gpus, env, holdFds = [], ...options }: SpawnOptions): Supervised {
    if (this.closing) throw new Error(`Lease ${this.grant.id} has ended.`);
    const { devices, locks, ledger } = this.parts;
    const program = supervise({
      ...options,
      env: { ...env, ...devices.visibility(gpus.map((index) => this.leased(index))) },
      holdFds: [...holdFds, ...locks.map(({ fd }) => fd)],
      ledger,
    });
    this.programs.push(program);
    return program;
  }

  /** Resolves with the first sample, so that the file starts before the launch. Idempotent. */
  async startSampling(): Promise<void> {
    const { devices, gpus, ledger } = this.parts;
    const command = devices.sampler(gpus);
    if (!command || this.closing) return;
    const csvPath = join(this.folder, 'gpu_util.csv');
    this.sampler ??= new Sampler({ command, placements: this.grant.placements, csvPath, ledger });
    await this.sampler.started;
  }

  gpuUsage(fromMs: number, toMs: number, outputTokens: number): GpuUsage[] {
    return this.sampler?.usage(fromMs, toMs, outputTokens) ?? [];
  }

  /** Ends every process, waits for their memory, and unlocks. Idempotent. */
  close(): Promise<void> {
    this.end.abort();
    return (this.closing ??= this.tearDown());
  }

  private async tearDown(): Promise<void> {
    try {
      await Promise.all(this.programs.map((program) => program.stop()));
      await within(MEMORY_WAIT_MS, this.memoryFreed());
      await this.sampler?.stop();
    } finally {
      releaseAll(this.parts.locks);
      this.parts.onClosed();
    }
  }

  private async memoryFreed(): Promise<void> {
    const deadline = performance.now() + MEMORY_WAIT_MS;
    while (performance.now() < deadline) {
      // A driver that does not answer is the next report's to tell.
      const inUse = await this.parts.devices.inUse().catch(() => null);
      if (!this.parts.gpus.some(({ index }) => inUse?.has(index))) return;
      await sleep(MEMORY_POLL_MS);
    }
  }

  private leased(index: number): Gpu {
    const gpu = this.parts.gpus.find((gpu) => gpu.index === index);
    if (!gpu) throw new Error(`GPU ${index} is not part of lease ${this.grant.id}.`);
    return gpu;
  }
}
