import type { GpuUsage } from '../study/probe.js';
import type { Supervised, SuperviseOptions } from './supervisor.js';

export interface SpawnOptions extends SuperviseOptions {
  /** The leased GPUs that the program may see, by index. */
  gpus: number[];
}

/** Where an engine runs: what a lease offers to the code that launches and probes. */
export interface Site {
  /** For logs and per-request rows. */
  readonly folder: string;
  /** Starts a program that sees only its GPUs and ends with the lease. */
  spawn(options: SpawnOptions): Supervised;
  /** Each leased GPU between two times of `Date.now()`. Empty where GPUs are not sampled. */
  gpuUsage(fromMs: number, toMs: number, outputTokens: number): GpuUsage[];
}
