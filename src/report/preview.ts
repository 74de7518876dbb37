import { processPlans } from '../engines/command.js';
import { gpuNeeds, illegalReasons, totalGpus } from '../engines/config.js';
import { wordOf } from '../engines/flags.js';
import type { Args, Env } from '../spec/schema.js';
import { rolesOf, withKnobs, type Config, type RoleName, type Space } from '../study/config.js';
import type { Hardware, Study } from '../study/study.js';
import { significant } from '../support/numbers.js';
import { unitHash } from '../support/random.js';
import { kvBytesPerToken, weightBytes } from '../twin/memory.js';

/** A larger space is counted on a sample of this size. */
const MAX_COUNTED = 5000;
/** The winner, the baseline, a close contender, and one more if confirming changes the lead. */
const CONFIRMATIONS = 4;
/** A probe over its window: the lead-in and the drain come on top. */
const PROBE_OVERHEAD = 1.35;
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
  /** Why the baseline cannot start. */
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
  /** Without the port, which is chosen at launch. */
  argv: string[];
  /** Over the host's environment; values from the host appear by name. */
  env: Env;
}

export interface SpacePreview {
  knobs: Space;
  configs: number;
  legal: number;
  /** `legal` is scaled up from a sample. */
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

export function previewOf(study: Study): Preview {
  const { spec, baseline } = study;
  const gpus = totalGpus(spec.engine.kind, baseline, study);
  const space = spacePreview(study);
  return {
    name: spec.name,
    simulated: spec.engine.kind === 'sim',
    gpus,
    hardware: study.hardware,
    roles: rolePreviews(study),
    illegal: illegalReasons(spec.engine.kind, baseline, study),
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
      const { args, argv, env } = plans[first]!;
      return [name, { replicas, gpus: needs[first]!.gpus, args, argv, env }];
    }),
  );
}

function memoryOf({ model, baseline }: Study): Preview['memory'] {
  const elementBytes = wordOf(baseline.args['kv-cache-dtype'] ?? '').startsWith('fp8') ? 1 : 2;
  return {
    kv_bytes_per_token: model && kvBytesPerToken(model, elementBytes),
    weight_bytes: model && weightBytes(model),
  };
}

function spacePreview(study: Study): SpacePreview {
  const { kind } = study.spec.engine;
  const configs = Object.values(study.space).reduce((product, values) => product * values.length, 1);
  const estimated = configs > MAX_COUNTED;
  const counted = Math.min(configs, MAX_COUNTED);
  const legal = Array.from({ length: counted }, (_, index) => configAt(study, index, estimated)).filter(
    (config) => illegalReasons(kind, config, study).length === 0,
  );
  return {
    knobs: study.space,
    configs,
    legal: estimated ? Math.round(significant((configs * legal.length) / counted, 2)) : legal.length,
    estimated,
    max_gpus: Math.max(0, ...legal.map((config) => totalGpus(kind, config, study))),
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
