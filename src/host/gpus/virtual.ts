import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { CPU_GPU_KIND, SIM_GPU_KIND } from '../../study/study.js';
import { SIM_GPU } from '../../twin/gpus.js';
import type { Devices } from './devices.js';

const UNOBSERVED = { inUse: () => Promise.resolve(new Map<number, string>()), sampler: () => null };

/** A machine with no GPU counts as one. Its workers take turns, or they would slow each other's engines. */
export function cpuDevices(machine: string): Devices {
  return {
    kind: CPU_GPU_KIND,
    machine,
    gpus: [{ index: 0, id: `cpu-${machine}`, kind: CPU_GPU_KIND, memory_mib: null, island: 0 }],
    visibility: () => ({ CUDA_VISIBLE_DEVICES: '' }),
    ...UNOBSERVED,
  };
}

/** Simulated GPUs. Each worker and folder is a machine of its own, so that they never wait for each other. */
export function simDevices(worker: string, dir: string, count: number): Devices {
  const machine = `sim-${createHash('sha256').update(`${worker}\0${dir}`).digest('hex').slice(0, 12)}`;
  return {
    kind: SIM_GPU_KIND,
    machine,
    gpus: Array.from({ length: count }, (_, index) => ({
      index,
      id: `${machine}-${index}`,
      kind: SIM_GPU_KIND,
      memory_mib: SIM_GPU.memoryMib,
      island: 0,
    })),
    lockFolder: join(dir, '.locks'),
    visibility: (gpus) => ({ CUDA_VISIBLE_DEVICES: gpus.map((gpu) => gpu.id).join(',') }),
    ...UNOBSERVED,
  };
}
