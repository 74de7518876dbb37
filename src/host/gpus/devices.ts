import type { Gpu } from '../../study/fleet.js';
import { InputError } from '../../support/errors.js';

/** A program that prints a line in the columns of `gpu_util.csv` for each GPU, once a second. */
export interface SamplerCommand {
  argv: string[];
  env: NodeJS.ProcessEnv;
}

/** The GPUs of one kind on this machine, and all that differs between vendors. */
export interface Devices {
  kind: string;
  machine: string;
  gpus: Gpu[];
  /** Set for GPUs that no other worker can see; otherwise they are locked for the whole machine. */
  lockFolder?: string;
  /** The variables that make a program see these GPUs alone. */
  visibility(gpus: Gpu[]): Record<string, string>;
  /** The GPUs that anyone is using, by index, each with the evidence. */
  inUse(): Promise<Map<number, string>>;
  sampler(gpus: Gpu[]): SamplerCommand | null;
}

/** Drivers show a few MiB on an idle GPU, and the smallest compute context takes more than this. */
const IDLE_MIB = 256;

/** The most memory that may be in use on a free GPU. */
export function idleMemoryMib(): number {
  const setting = process.env.REDLINE_GPU_IDLE_MIB?.trim();
  if (!setting) return IDLE_MIB;
  if (/^\d+$/.test(setting)) return Number(setting);
  throw new InputError([{ key: 'REDLINE_GPU_IDLE_MIB', message: `"${setting}" is not a number of MiB` }]);
}

/** The GPUs with these indices, or all of them. */
export function narrow<T extends { index: number }>(gpus: T[], indices: number[] | undefined): T[] {
  if (!indices) return gpus;
  const known = gpus.map((gpu) => gpu.index);
  const unknown = indices.filter((index) => !known.includes(index));
  if (unknown.length > 0) {
    const message = `there is no GPU ${unknown.join(', ')}; this worker can see ${known.join(', ') || 'none'}`;
    throw new InputError([{ key: '--gpus', message }]);
  }
  return gpus.filter((gpu) => indices.includes(gpu.index));
}

export function indexList(gpus: Gpu[]): string {
  return gpus.map(({ index }) => index).join(',');
}
