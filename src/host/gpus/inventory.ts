import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { declaredDevices } from './declared.js';
import type { Devices } from './devices.js';
import { nvidiaDevices } from './nvidia.js';
import { cpuDevices, simDevices } from './virtual.js';

export interface InventoryOptions {
  worker: string;
  /** The worker's folder, for logs, samples and records of launches. */
  dir: string;
  /** Use only the GPUs with these indices. */
  gpus?: number[];
  simGpus: number;
  /** Describes another vendor's devices, in place of nvidia-smi. */
  devicesFile?: string;
}

/** Each real kind of GPU, or `cpu` if there is none; and `sim`. */
export async function findDevices(options: InventoryOptions): Promise<Devices[]> {
  const { worker, dir, gpus, simGpus, devicesFile } = options;
  const machine = await machineId();
  const real = devicesFile
    ? [await declaredDevices(devicesFile, machine, gpus)]
    : await nvidiaDevices(machine, gpus);
  return [
    ...(real.length > 0 ? real : [cpuDevices(machine)]),
    ...(simGpus > 0 ? [simDevices(worker, dir, simGpus)] : []),
  ];
}

/** The containers of a machine have host names of their own, but share its boot id. */
async function machineId(): Promise<string> {
  return (await readFile('/proc/sys/kernel/random/boot_id', 'utf8').catch(() => hostname())).trim();
}
