import { processPlans, type ProcessPlan } from '../engines/command.js';
import { gpuNeeds, illegalReasons, totalGpus } from '../engines/config.js';
import { sourcesOf } from '../engines/roles.js';
import type { Args, Env } from '../spec/schema.js';
import { rolesOf, withKnobs, type Config, type RoleName, type Space } from '../study/config.js';
import type { Hardware, Study } from '../study/study.js';
import { significant } from '../support/numbers.js';
import { unitHash } from '../support/random.js';
import { fitsMemory, memoryProblems } from '../twin/feasibility.js';
import { kvBytesPerToken, weightBytes } from '../twin/memory.js';
import { serversOf } from '../twin/servers.js';
import { explainRuledOut, type RuledOut } from './ruled-out.js';

/** A larger space is counted on a sample of this size. */
const MAX_COUNTED = 5000;
/** The winner, the baseline, a close contender, and one more if confirming changes the lead. */
const CONFIRMATIONS = 4;
/** A probe over its window: the lead-in and the drain come on top. */
export const PROBE_OVERHEAD = 1.35;
/** Nothing is known of a launch before the first. A large model takes minutes. */
const ASSUMED_LAUNCH_S = { real: 300, sim: 5 };

/** What a study would do, as far as that is known without a launch. `check` prints it. */
export interface Preview {
  name: string;
  simulated: boolean;
  /** That the baseline takes, over all roles. */
  gpus: number;
  hardware: Hardware;
  roles: Partial<Record<RoleName, RolePreview>>;
  /** Why the baseline cannot start, or cannot hold the trace's longest request. */
  illegal: string[];
  /** For the whole model, before any split. Null if unknown. */
  memory: { kv_bytes_per_token: number | null; weight_bytes: number | null };
  space: SpacePreview;
  trace: Study['trace'];
  cost: CostEstimate;
  notes: string[];
}

export interface RolePreview {
  replicas: number;
  /** Of each replica. */
  gpus: number;
  args: Args;
  /** Of the first replica. Ports are chosen at launch: a lone server's is left out, and the others are examples. */
  argv: string[];
  /** Over the host's environment; values from the host appear by name. */
  env: Env;
  /** The key in the spec that each flag and variable comes from. The others are redline's. */
  sources: Record<'args' | 'env', Record<string, string>>;
  /** A file of options that `argv` names. */
  options?: ProcessPlan['options'];
  /** The container image that it runs in. */
  image?: string;
}

export interface SpacePreview {
  knobs: Space;
  configs: number;
  /** Neither against the engine's rules nor short of memory. */
  legal: number;
  /** Short of memory, with a few of them explained. */
  ruled_out: { configs: number; examples: RuledOut[] };
  /** The counts are scaled up from a sample. */
  estimated: boolean;
  /** The most GPUs that a legal config takes. */
  max_gpus: number;
}

/** If every trial uses all its probes, and every probe its whole window. Early stops usually save much of it. */
export interface CostEstimate {
  launches: number;
  probes: number;
  assumed_launch_s: number;
  upper_seconds: number;
  upper_gpu_hours: number;
}

/** The space's configs that the engine's rules allow, or a sample of them, by whether they fit in memory. */
export interface SpaceSample {
  fitting: Config[];
  unfit: Config[];
}

export function sampleSpace(study: Study): SpaceSample {
  const size = sizeOf(study.space);
  const sample: SpaceSample = { fitting: [], unfit: [] };
  for (let index = 0; index < Math.min(size, MAX_COUNTED); index++) {
    const config = configAt(study, index, size > MAX_COUNTED);
    if (illegalReasons(study.spec.engine.kind, config, study).length > 0) continue;
    sample[fitsMemory(study, config) ? 'fitting' : 'unfit'].push(config);
  }
  return sample;
}

export function previewOf(study: Study, sample: SpaceSample): Preview {
  const { spec, baseline } = study;
  const gpus = totalGpus(spec.engine.kind, baseline, study);
  const space = spacePreview(study, sample);
  return {
    name: spec.name,
    simulated: spec.engine.kind === 'sim',
    gpus,
    hardware: study.hardware,
    roles: rolePreviews(study),
    illegal: baselineFaults(study),
    memory: memoryOf(study),
    space,
    trace: study.trace,
    cost: costOf(study, space, gpus),
    notes: study.notes,
  };
}

function rolePreviews(study: Study): Preview['roles'] {
  const plans = processPlans(study.spec, study.baseline);
  const needs = gpuNeeds(study.spec.engine.kind, study.baseline, study);
  return Object.fromEntries(
    rolesOf(study.baseline).map(({ name, replicas }) => {
      const first = plans.findIndex((plan) => plan.role === name);
      const { args, argv, env, options } = plans[first]!;
      const sources = { args: sourcesOf(study.spec, name, 'args'), env: sourcesOf(study.spec, name, 'env') };
      const { image } = study.spec.engine;
      return [name, { replicas, gpus: needs[first]!.gpus, args, argv, env, sources, options, image }];
    }),
  );
}

function baselineFaults(study: Study): string[] {
  const illegal = illegalReasons(study.spec.engine.kind, study.baseline, study);
  if (illegal.length > 0) return illegal;
  return memoryProblems(study, study.baseline).map(({ message, fix }) => `${message}. Fix: ${fix}.`);
}

function memoryOf(study: Study): Preview['memory'] {
  const { model, baseline } = study;
  const elementBytes = serversOf(study, baseline).at(-1)?.deployment.kvElementBytes;
  return {
    kv_bytes_per_token: model && kvBytesPerToken(model, elementBytes),
    weight_bytes: model && weightBytes(model),
  };
}

function sizeOf(space: Space): number {
  return Object.values(space).reduce((product, values) => product * values.length, 1);
}

function spacePreview(study: Study, { fitting, unfit }: SpaceSample): SpacePreview {
  const configs = sizeOf(study.space);
  const estimated = configs > MAX_COUNTED;
  const scaled = ({ length }: Config[]): number =>
    estimated ? Math.round(significant((configs * length) / MAX_COUNTED, 2)) : length;
  return {
    knobs: study.space,
    configs,
    legal: scaled(fitting),
    ruled_out: { configs: scaled(unfit), examples: explainRuledOut(study, unfit) },
    estimated,
    max_gpus: Math.max(0, ...fitting.map((config) => totalGpus(study.spec.engine.kind, config, study))),
  };
}

/** The config of this number, whose digits choose the values; or a random one for this number. */
function configAt({ baseline, space }: Study, index: number, atRandom: boolean): Config {
  let rest = index;
  const choices = Object.entries(space).map(([knob, values]) => {
    const choice = atRandom ? Math.floor(unitHash(index, knob) * values.length) : rest % values.length;
    rest = Math.floor(rest / values.length);
    return [knob, values[choice] ?? null] as const;
  });
  return withKnobs(baseline, Object.fromEntries(choices));
}

function costOf(
  { spec, trace, space: knobs }: Study,
  space: SpacePreview,
  baselineGpus: number,
): CostEstimate {
  const { max_trials, max_probes, confirm, max_duration = Infinity, max_gpu_hours = Infinity } = spec.search;
  // The baseline may lie outside the space.
  const trials = Math.min(max_trials, Object.keys(knobs).length > 0 ? space.legal + 1 : 1);
  const launches = trials + (confirm && !spec.load ? Math.min(trials, CONFIRMATIONS) : 0);
  const probes = spec.load ? 1 : launches * max_probes;
  const launchS = ASSUMED_LAUNCH_S[spec.engine.kind === 'sim' ? 'sim' : 'real'];
  const windowS = Math.max(...trace.windows.map((window) => window.replay_s));
  const seconds = launches * launchS + probes * windowS * PROBE_OVERHEAD;
  const gpus = trials > 1 ? Math.max(baselineGpus, space.max_gpus) : baselineGpus;
  return {
    launches,
    probes,
    assumed_launch_s: launchS,
    upper_seconds: Math.round(Math.min(seconds, max_duration, max_gpu_hours * 3600)),
    upper_gpu_hours: significant(Math.min((Math.min(seconds, max_duration) * gpus) / 3600, max_gpu_hours), 3),
  };
}
