import { type Args, type EngineKind, type FlagValue, MAX_REPLICAS } from '../spec/schema.js';
import {
  type Config,
  isKnob,
  type Knob,
  knobsOf,
  parseKnob,
  processesOf,
  type RoleName,
  rolesOf,
  sameValue,
  type Space,
  workersOf,
} from '../study/config.js';
import type { Need } from '../study/fleet.js';
import { sum } from '../support/numbers.js';
import type { Setting } from './adapter.js';
import { countOf, wordOf } from './flags.js';
import { adapterFor } from './index.js';
import { routerFlag } from './roles.js';

export { baselineOf, canonicalArgs } from './roles.js';

/**
 * One entry for each process, in the order of `processPlans`. A router needs none.
 * Only a spec that sets `hardware.gpus` may take several hosts: any other was sized for one.
 */
export function gpuNeeds(kind: EngineKind, config: Config, setting: Setting): (Need & { role: RoleName })[] {
  const adapter = adapterFor(kind);
  const maySpread = setting.spec?.hardware.gpus !== undefined && !adapter.sharesFiles;
  return processesOf(config).map(({ role, args }) => {
    const gpus = role === 'router' ? 0 : adapter.gpus(args, setting);
    if (!maySpread) return { role, gpus };
    return { role, gpus, host_counts: gpus > 1 && adapter.hostCounts ? adapter.hostCounts(args) : [1] };
  });
}

export function totalGpus(kind: EngineKind, config: Config, setting: Setting): number {
  return sum(workersOf(config).map(({ replicas, args }) => replicas * adapterFor(kind).gpus(args, setting)));
}

/** The most tokens that one request may have in every role that runs the model. Infinity if unknown. */
export function contextOf(kind: EngineKind, config: Config, setting: Setting): number {
  const adapter = adapterFor(kind);
  return Math.min(
    ...workersOf(config).map(({ name, args }) => adapter.contextTokens(args, setting, name) ?? Infinity),
  );
}

/** Every known reason why the config cannot start. */
export function illegalReasons(kind: EngineKind, config: Config, setting: Setting): string[] {
  const reasons = rolesOf(config).flatMap(({ name, args }) =>
    [...(name === 'router' ? [] : adapterFor(kind).illegal(args, setting)), ...commonFaults(args)].map(
      (reason) => (name === 'server' ? reason : `${name}: ${reason}`),
    ),
  );
  const gpus = totalGpus(kind, config, setting);
  if (gpus > setting.hardware.gpus) {
    reasons.push(`it needs ${gpus} GPUs, and a trial may take ${setting.hardware.gpus}`);
  }
  return [...reasons, ...replicaFaults(config)];
}

function replicaFaults(config: Config): string[] {
  const roles = rolesOf(config);
  const faults = roles.flatMap(({ name, replicas }) => {
    const most = name === 'router' || !config.roles.router ? 1 : MAX_REPLICAS;
    if ((countOf(replicas) ?? Infinity) <= most) return [];
    const hint = config.roles.router ? '' : ', as there is no router';
    return [`${name}.replicas must be ${most > 1 ? `from 1 to ${most}` : 1}${hint}`];
  });
  if (faults.length > 0) return faults;
  const pinned = processesOf(config).flatMap(({ args }) => countOf(args.port) ?? []);
  const shared = pinned.find((port, at) => pinned.indexOf(port) !== at);
  return shared
    ? [`several processes would listen on port ${shared}: leave it out, or set it on the router`]
    : [];
}

function commonFaults(args: Args): string[] {
  const faults = Object.entries(args)
    .filter(([, value]) => typeof value === 'object' && value !== null && 'from_env' in value)
    .map(
      ([flag]) =>
        `${flag}: from_env works in engine.env only, as anyone on a host can read a process's flags`,
    );
  if (args.port != null && args.port !== '{port}' && (countOf(args.port) ?? Infinity) > 65535) {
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
  if (role === 'router') return owner.args[name];
  return owner.args[name] ?? adapterFor(kind).defaults(owner.args, setting)[name];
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
  if (role === 'router') return [`router.args.${routerFlag(name)}`, typed];
  const [flag, value] = adapterFor(kind).canonical(name, typed);
  return [`${role ? `${role}.` : ''}args.${flag}`, value];
}
