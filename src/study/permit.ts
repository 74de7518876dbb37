import { z } from 'zod';
import { baselineOf, canonicalSpace } from '../engines/config.js';
import { adapterFor } from '../engines/index.js';
import { programsOf } from '../engines/roles.js';
import { args, env, ROLE_NAMES, type EngineKind, type FlagValue, type Spec } from '../spec/schema.js';
import { canonicalJson } from '../support/plain-data.js';
import {
  changesBetween,
  knobsOf,
  parseKnob,
  sameValue,
  type Config,
  type Knob,
  type Space,
} from './config.js';

/** A config as far as it can be trusted to mean what `knobsOf` says. Only shared flags may be `null`. */
export const configSchema = z.strictObject({
  args,
  env,
  roles: z.partialRecord(
    z.enum(ROLE_NAMES),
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

function permitsValue({ config, space }: Permit, kind: EngineKind, knob: Knob, value: FlagValue): boolean {
  if (space) return space[knob]?.some((listed) => sameValue(listed, value)) ?? false;
  const { role, section, name } = parseKnob(knob);
  if (role === 'router' || (role && !config.roles[role])) return false;
  if (section === 'replicas') return typeof value === 'number' && config.roles.router !== undefined;
  const isPlain = value === null || typeof value === 'number' || typeof value === 'boolean';
  return isPlain && section === 'args' && adapterFor(kind).tunedFlags.includes(name);
}

/** Flags with which the simulator would listen beyond loopback, or touch a file. */
const REACHES_OUT = /host|addr|file|path|dir|log$|record/;

/** redline's own simulator, with nothing that can run code or write outside its study. */
export function isPlainSim(spec: Spec, configs: Config[]): boolean {
  if (spec.engine.kind !== 'sim' || spec.engine.command || spec.model.id.startsWith('-')) return false;
  if (Object.keys(programsOf(spec)).length > 0) return false;
  const values = configs.flatMap((config) => Object.entries(knobsOf(config)));
  return [...values, ...Object.entries(permitOf(spec).space ?? {})].every(([knob, value]) => {
    if (/^\w+\.replicas$/.test(knob) && parseKnob(knob).role) return true;
    // A value that starts with a dash would be read as one more flag.
    return (
      /^((server|prefill|decode)\.)?args\.[\w.-]+$/.test(knob) &&
      !REACHES_OUT.test(knob) &&
      !/"-/.test(canonicalJson(value))
    );
  });
}
