import { z } from 'zod';
import { baselineOf, canonicalSpace } from '../engines/config.js';
import { adapterFor } from '../engines/index.js';
import { args, env, type EngineKind, type FlagValue, type Spec } from '../spec/schema.js';
import { canonicalJson } from '../support/plain-data.js';
import { changesBetween, knobsOf, sameValue, type Config, type Knob, type Space } from './config.js';

/** A config as far as it can be trusted to mean what `knobsOf` says. Only shared flags may be `null`. */
export const configSchema = z.strictObject({
  args,
  env,
  roles: z.partialRecord(
    z.enum(['server', 'prefill', 'decode', 'router']),
    z.strictObject({
      replicas: z.number(),
      args: args.refine((flags) => !Object.values(flags).includes(null)),
      env,
    }),
  ),
});

/** The configs that an account has agreed to start with one program and model. */
export interface Permit {
  config: Config;
  /** The values that each knob may take instead. Null: any plain value of the default space's knobs. */
  space: Space | null;
}

export function permitOf(spec: Spec): Permit {
  const { space } = spec.search;
  return { config: baselineOf(spec), space: space ? canonicalSpace(spec.engine.kind, space) : null };
}

export function permitsConfig(permit: Permit, kind: EngineKind, config: Config): boolean {
  return changesBetween(permit.config, config).every(({ knob, to }) => permitsValue(permit, kind, knob, to));
}

/** Whether the permit covers all that the other does, so that a study will not stop halfway to ask. */
export function permitsAll(permit: Permit, kind: EngineKind, other: Permit): boolean {
  if (!permitsConfig(permit, kind, other.config)) return false;
  if (other.space === null) return permit.space === null;
  const own = knobsOf(permit.config);
  return Object.entries(other.space).every(([knob, values]) =>
    values.every((value) => sameValue(own[knob], value) || permitsValue(permit, kind, knob, value)),
  );
}

function permitsValue({ space }: Permit, kind: EngineKind, knob: Knob, value: FlagValue): boolean {
  if (space) return space[knob]?.some((listed) => sameValue(listed, value)) ?? false;
  const isPlain = value === null || typeof value === 'number' || typeof value === 'boolean';
  return isPlain && defaultKnobs(kind).includes(knob);
}

/** The default space of a study that leaves the most room: many GPUs, experts, and reuse that is not cached yet. */
function defaultKnobs(kind: EngineKind): Knob[] {
  const adapter = adapterFor(kind);
  const { expert_parallel: experts, prefix_cache: cache } = adapter.flags;
  const baseline = { ...(experts && { [experts]: true }), ...(cache && { [cache]: false }) };
  const setting = { hardware: { gpu_kind: 'any', gpu_memory_mib: null, gpus: 8 }, model: null };
  const traffic = {
    start_s: 0,
    duration_s: 1,
    replay_s: 1,
    requests: 2,
    conversations: 1,
    prefix_reuse: 0.5,
  };
  const lengths = { mean_input_tokens: 1, mean_output_tokens: 1, max_total_tokens: 2 };
  return Object.keys(adapter.defaultSpace(baseline, setting, { ...traffic, ...lengths }));
}

/** Flags with which the simulator would listen beyond loopback, or touch a file. */
const REACHES_OUT = /host|file|path|dir|log$|record/;

/** redline's own simulator, with nothing that can run code or write outside its study. */
export function isPlainSim(spec: Spec, configs: Config[]): boolean {
  if (spec.engine.kind !== 'sim' || spec.engine.command || spec.model.id.startsWith('-')) return false;
  const values = configs.flatMap((config) => Object.entries(knobsOf(config)));
  return [...values, ...Object.entries(permitOf(spec).space ?? {})].every(([knob, value]) => {
    if (knob === 'server.replicas') return true;
    // A value that starts with a dash would be read as one more flag.
    return /^args\.[\w.-]+$/.test(knob) && !REACHES_OUT.test(knob) && !/"-/.test(canonicalJson(value));
  });
}
