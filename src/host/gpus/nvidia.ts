import type { Gpu } from '../../study/fleet.js';
import { InputError } from '../../support/errors.js';
import { idleMemoryMib, indexList, narrow, type Devices } from './devices.js';
import { CSV_FORMAT, findUse, listGpus, NoNvidiaSmi, nvidiaSmi, type NvidiaGpu } from './nvidia-smi.js';
import { parseIslands } from './topology.js';

const SAMPLE_QUERY =
  '--query-gpu=timestamp,index,utilization.gpu,memory.used,memory.total,clocks.sm,power.draw,temperature.gpu';

/** The NVIDIA GPUs that this worker may use, by kind. None where there is no nvidia-smi. */
export async function nvidiaDevices(machine: string, indices: number[] | undefined): Promise<Devices[]> {
  const found = narrow(await visibleGpus(), indices);
  if (found.length === 0) return [];
  const islands = parseIslands(await nvidiaSmi(['topo', '-m']).catch(() => ''));
  const gpus = found.map(({ index, uuid, name, totalMib }) => ({
    index,
    id: uuid,
    kind: name,
    memory_mib: totalMib,
    island: islands.get(index) ?? 0,
  }));
  return [...new Set(gpus.map(({ kind }) => kind))].map((kind) =>
    devicesOf(
      kind,
      machine,
      gpus.filter((gpu) => gpu.kind === kind),
    ),
  );
}

function devicesOf(kind: string, machine: string, gpus: Gpu[]): Devices {
  const idleMib = idleMemoryMib();
  return {
    kind,
    machine,
    gpus,
    // Not by UUID: vLLM reads the entries as integers, and dies on one. The order makes CUDA count as nvidia-smi does.
    visibility: (chosen) => ({ CUDA_VISIBLE_DEVICES: indexList(chosen), CUDA_DEVICE_ORDER: 'PCI_BUS_ID' }),
    async inUse() {
      const use = await findUse(
        gpus.map(({ id }) => id),
        idleMib,
      );
      return new Map(gpus.filter(({ id }) => use.has(id)).map(({ index, id }) => [index, use.get(id)!]));
    },
    sampler: (chosen) => ({
      argv: ['nvidia-smi', SAMPLE_QUERY, CSV_FORMAT, '-i', indexList(chosen), '-lms', '1000'],
      // Its timestamps are local and name no zone.
      env: { ...process.env, TZ: 'UTC' },
    }),
  };
}

/** nvidia-smi ignores CUDA_VISIBLE_DEVICES, so the worker's own is applied here. */
async function visibleGpus(): Promise<NvidiaGpu[]> {
  const entries = visibleEntries(process.env.CUDA_VISIBLE_DEVICES);
  if (entries?.length === 0) return [];
  try {
    const gpus = await listGpus();
    const named = entries?.map((entry) => gpuNamed(entry, gpus)) ?? gpus;
    return gpus.filter((gpu) => named.includes(gpu));
  } catch (error) {
    if (error instanceof NoNvidiaSmi) return [];
    throw error;
  }
}

/** As for CUDA, the list ends at an empty entry or at -1. Slurm writes NoDevFiles for a job without GPUs. */
function visibleEntries(variable: string | undefined): string[] | undefined {
  const entries = variable?.split(',').map((entry) => entry.trim());
  const end = entries?.findIndex((entry) => ['', '-1', 'NoDevFiles'].includes(entry));
  return end === -1 ? entries : entries?.slice(0, end);
}

function gpuNamed(entry: string, gpus: NvidiaGpu[]): NvidiaGpu {
  const refuse = (message: string) => new InputError([{ key: 'CUDA_VISIBLE_DEVICES', message }]);
  const isIndex = /^\d+$/.test(entry);
  const isMixed = gpus.some(({ name }) => name !== gpus[0]!.name);
  if (isIndex && isMixed && process.env.CUDA_DEVICE_ORDER !== 'PCI_BUS_ID') {
    throw refuse('CUDA numbers unlike GPUs its own way: give UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID');
  }
  const [gpu, another] = gpus.filter(({ index, uuid }) =>
    isIndex ? index === Number(entry) : uuid.startsWith(entry),
  );
  if (!gpu || another) throw refuse(`"${entry}" does not name one whole GPU that nvidia-smi lists`);
  return gpu;
}
