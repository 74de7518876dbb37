import { launchPlans, type ProcessPlan } from '../../engines/command.js';
import { baselineOf } from '../../engines/config.js';
import type { Spec } from '../../spec/schema.js';
import { CPU_GPU_KIND, SIM_GPU_KIND, type Hardware } from '../../study/study.js';
import { messageOf } from '../../support/errors.js';
import { gpuFigures } from '../../twin/gpus.js';
import { findProgram, hostArgv, hostEnvironment, missingVariables } from '../engine/environment.js';
import { findDevices, type InventoryOptions } from '../gpus/inventory.js';

export interface Machine {
  /** What to resolve the spec against. */
  hardware: Hardware;
  /** How many GPUs of that kind are here. */
  present: number;
  notes: string[];
}

/** This machine as a host for the spec. What it lacks is only noted, as the study may be meant for a cluster. */
export async function thisMachine(spec: Spec, options: InventoryOptions): Promise<Machine> {
  const plans = launchPlans(spec, baselineOf(spec));
  const lacking = await Promise.all(plans.map((plan) => programNotes(spec, plan)));
  const notes = [...new Set([...lacking.flat(), ...plans.flatMap(variableNotes)])];
  const found = await findDevices(options).catch((error: unknown) => {
    notes.push(`This machine's GPUs could not be listed: ${messageOf(error)}`);
    return [];
  });
  const wanted = spec.engine.kind === 'sim' ? SIM_GPU_KIND : spec.hardware.gpu_kind;
  const devices = found.find(({ kind }) => wanted === undefined || kind === wanted);
  const kind = devices?.kind ?? wanted ?? CPU_GPU_KIND;
  const present = devices?.gpus.length ?? 0;
  if (kind === CPU_GPU_KIND && wanted === undefined) {
    notes.push(
      'This machine has no GPU. To check the spec for another host, set hardware.gpus and hardware.gpu_kind.',
    );
  }
  const memory = devices?.gpus[0]?.memory_mib ?? gpuFigures(kind)?.memoryMib ?? null;
  return { hardware: { gpu_kind: kind, gpu_memory_mib: memory, gpus: Math.max(1, present) }, present, notes };
}

/** What a study that takes this many GPUs would wait for here. */
export function shortageNotes({ hardware, present }: Machine, gpus: number): string[] {
  if (gpus <= present) return [];
  const has = hardware.gpu_kind === CPU_GPU_KIND ? 'none' : `${present} of kind ${hardware.gpu_kind}`;
  const cure = hardware.gpu_kind === SIM_GPU_KIND ? ` (redline up --sim-gpus ${gpus})` : '';
  return [
    `A trial may take ${gpus} GPU${gpus === 1 ? '' : 's'} and this machine has ${has}, so it needs another host${cure}.`,
  ];
}

async function programNotes({ engine }: Spec, { argv, env }: ProcessPlan): Promise<string[]> {
  const [program = ''] = engine.image ? ['docker'] : hostArgv(argv);
  if (await findProgram(program, engine.image ? process.env : hostEnvironment(env))) return [];
  return [`${program} is not installed on this machine; the host that runs the study must have it.`];
}

function variableNotes({ env }: ProcessPlan): string[] {
  return missingVariables(env).map(
    (name) => `$${name} is not set here; the worker that runs the study must have it.`,
  );
}
