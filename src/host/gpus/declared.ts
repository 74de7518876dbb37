import { RedlineError } from '../../support/errors.js';
import { supervise } from '../supervisor.js';
import { within } from '../within.js';
import { readDevicesFile } from './devices-file.js';
import { idleMemoryMib, indexList, narrow, type Devices, type SamplerCommand } from './devices.js';
import { parseSample } from './samples.js';

const READING_TIMEOUT_MS = 10_000;

/** The devices of a vendor that redline cannot ask, as a file describes them. */
export async function declaredDevices(
  path: string,
  machine: string,
  indices: number[] | undefined,
): Promise<Devices> {
  const { kind, memory_mib, visibility_variable, devices, sampler } = await readDevicesFile(path);
  const gpus = narrow(devices, indices).map(({ index, id, island }) => ({
    index,
    id: id ?? `${visibility_variable}-${index}-${machine}`,
    kind,
    memory_mib,
    island,
  }));
  const command = sampler ? { argv: sampler, env: process.env } : null;
  const idleMib = idleMemoryMib();

  async function inUse(): Promise<Map<number, string>> {
    const memory = command
      ? await readMemory(
          command,
          gpus.map(({ index }) => index),
        )
      : [];
    const used = [...memory].filter(([, usedMib]) => usedMib > idleMib);
    return new Map(used.map(([index, usedMib]) => [index, `has ${usedMib} MiB in use`]));
  }
  await inUse(); // A sampler that does not work is found as the worker starts.

  return {
    kind,
    machine,
    gpus,
    visibility: (chosen) => ({ [visibility_variable]: indexList(chosen) }),
    inUse,
    sampler: () => command,
  };
}

/** Runs the sampler until it has described each device once, and gives the MiB in use by index. */
async function readMemory(command: SamplerCommand, indices: number[]): Promise<Map<number, number>> {
  const memory = new Map<number, number>();
  let lastLine = 'no output';
  const program = supervise({
    ...command,
    onLine(line) {
      lastLine = line;
      const sample = parseSample(line);
      if (sample && indices.includes(sample.gpu)) memory.set(sample.gpu, sample.usedMib ?? 0);
      if (memory.size === indices.length) void program.stop();
    },
  });
  await within(READING_TIMEOUT_MS, program.exited);
  await program.stop();
  const missing = indices.filter((index) => !memory.has(index));
  if (missing.length === 0) return memory;
  const { spawnError } = await program.exited;
  throw new RedlineError(
    `The sampler ${command.argv[0]} gave no sample of device ${missing.join(', ')}: ${spawnError ?? lastLine}`,
    'docs/gpus.md describes the lines that it must print.',
  );
}
