import type { Args, EngineKind, FlagValue, Spec } from '../spec/schema.js';
import {
  type Config,
  isKnob,
  type Knob,
  knobsOf,
  parseKnob,
  type RoleName,
  rolesOf,
  sameValue,
  singleServer,
  type Space,
} from '../study/config.js';
import { sum } from '../support/numbers.js';
import type { Setting } from './adapter.js';
import { countOf, wordOf } from './flags.js';
import { adapterFor } from './index.js';

/** The config that the user wrote, with canonical flags. */
export function baselineOf({ engine }: Pick<Spec, 'engine'>): Config {
  const args = canonicalArgs(engine.kind, engine.args);
  return singleServer({ ...args, ...adapterFor(engine.kind).pins?.(args) }, engine.env);
}

/** One entry for each process, in the order of `processPlans`. */
export function gpuNeeds(
  kind: EngineKind,
  config: Config,
  setting: Setting,
): { role: RoleName; gpus: number }[] {
  return rolesOf(config).flatMap(({ name, replicas, args }) =>
    Array.from({ length: replicas }, () => ({ role: name, gpus: adapterFor(kind).gpus(args, setting) })),
  );
}

export function totalGpus(kind: EngineKind, config: Config, setting: Setting): number {
  return sum(gpuNeeds(kind, config, setting).map((need) => need.gpus));
}

/** Every known reason why the config cannot start. */
export function illegalReasons(kind: EngineKind, config: Config, setting: Setting): string[] {
  const reasons = rolesOf(config).flatMap(({ name, args }) =>
    [...adapterFor(kind).illegal(args, setting), ...commonFaults(args)].map((reason) =>
      name === 'server' ? reason : `${name}: ${reason}`,
    ),
  );
  const gpus = totalGpus(kind, config, setting);
  if (gpus > setting.hardware.gpus) {
    reasons.push(`it needs ${gpus} GPUs, and a trial may take ${setting.hardware.gpus}`);
  }
  return reasons;
}

function commonFaults(args: Args): string[] {
  const faults = Object.entries(args)
    .filter(([, value]) => typeof value === 'object' && value !== null && 'from_env' in value)
    .map(
      ([flag]) =>
        `${flag}: from_env works in engine.env only, as anyone on a host can read a process's flags`,
    );
  if (args.port != null && (countOf(args.port) ?? Infinity) > 65535) {
    faults.push(`port must be from 1 to 65535, not ${wordOf(args.port)}: leave it out to get a free one`);
  }
  return faults;
}

/** The knob's value in the config, else the engine's default; undefined if that is unknown. */
export function effectiveValue(
  kind: EngineKind,
  config: Config,
  knob: Knob,
  setting: Setting,
): FlagValue | undefined {
  const { role, section, name } = parseKnob(knob);
  if (section === 'replicas') return knobsOf(config)[knob];
  const owner = rolesOf(config).find((candidate) => candidate.name === role) ?? config;
  if (section === 'env') return owner.env[name];
  return owner.args[name] ?? adapterFor(kind).defaults(owner.args, setting)[name];
}

/** Of two spellings of one flag the later wins, as on a command line. */
export function canonicalArgs(kind: EngineKind, args: Args): Args {
  return Object.fromEntries(
    Object.entries(args).map(([flag, value]) => adapterFor(kind).canonical(flag, value)),
  );
}

/** Full knobs with canonical flags: `tp` becomes `args.tensor-parallel-size`. */
export function canonicalKnobs(
  kind: EngineKind,
  changes: Record<string, FlagValue>,
): Record<Knob, FlagValue> {
  return Object.fromEntries(Object.entries(changes).map(([key, value]) => canonicalKnob(kind, key, value)));
}

export function canonicalSpace(kind: EngineKind, space: Space): Space {
  const result: Space = {};
  for (const [key, values] of Object.entries(space)) {
    for (const [knob, value] of values.map((typed) => canonicalKnob(kind, key, typed))) {
      const known = (result[knob] ??= []);
      if (!known.some((other) => sameValue(other, value))) known.push(value);
    }
  }
  return result;
}

function canonicalKnob(kind: EngineKind, key: string, typed: FlagValue): [Knob, FlagValue] {
  const knob = isKnob(key) ? key : `args.${key}`;
  const { role, section, name } = parseKnob(knob);
  if (section !== 'args') return [knob, typed];
  const [flag, value] = adapterFor(kind).canonical(name, typed);
  return [`${role ? `${role}.` : ''}args.${flag}`, value];
}
