import { type Args, type EngineKind, ROLE_NAMES, type Spec } from '../spec/schema.js';
import { type Config, type Role, type RoleName, type Space, workersOf } from '../study/config.js';
import type { WindowFacts } from '../study/study.js';
import type { Setting } from './adapter.js';
import { setFlags } from './flags.js';
import { adapterFor } from './index.js';

type Written = Pick<Spec, 'engine'> & Partial<Pick<Spec, 'trace' | 'search'>>;

/** Of two spellings of one flag the later wins, as on a command line. */
export function canonicalArgs(kind: EngineKind, args: Args): Args {
  const adapter = adapterFor(kind);
  const flags = Object.entries(args).map(([flag, value]) => adapter.canonical(flag, value));
  return Object.fromEntries(flags.flatMap((flag) => adapter.spread?.(...flag) ?? [flag]));
}

/** A router may be any program, so its flags keep their spelling. */
export function routerFlag(key: string): string {
  return key.trim().replace(/^--/, '');
}

/** The config that the user wrote, with canonical flags, and with the router that its roles need. */
export function baselineOf(spec: Written): Config {
  const { kind, env, roles: { server, prefill, decode, router } = {} } = spec.engine;
  // With no other role to tell them from, a server's flags are the shared ones, which is where the search sets them.
  const shared = { ...canonicalArgs(kind, spec.engine.args), ...canonicalArgs(kind, server?.args ?? {}) };
  const config: Config = { args: { ...shared, ...adapterFor(kind).pins?.(shared) }, env, roles: {} };
  if (prefill && decode) {
    config.roles.prefill = roleOf(prefill, canonicalArgs(kind, prefill.args));
    config.roles.decode = roleOf(decode, canonicalArgs(kind, decode.args));
    dropWhereAsked(config, config.roles.prefill, config.roles.decode);
  } else {
    config.roles.server = roleOf(server, {});
  }
  if (router || needsRouter(spec)) {
    const flags = Object.entries(setFlags(router?.args ?? {})).map(
      ([flag, value]) => [routerFlag(flag), value] as const,
    );
    config.roles.router = roleOf(router, Object.fromEntries(flags));
  }
  return config;
}

function roleOf(written: Role | undefined, args: Args): Role {
  return { replicas: written?.replicas ?? 1, args, env: written?.env ?? {} };
}

/** A role's `null` takes a shared flag away from it, which makes that flag the other role's own. */
function dropWhereAsked(config: Config, ...sides: Role[]): void {
  const dropped = Object.keys(config.args).filter((flag) => sides.some(({ args }) => args[flag] === null));
  const handedDown = Object.fromEntries(dropped.map((flag) => [flag, config.args[flag] ?? null]));
  for (const side of sides) side.args = setFlags({ ...handedDown, ...side.args });
  for (const flag of dropped) delete config.args[flag];
}

function needsRouter({ engine, trace, search }: Written): boolean {
  const { server, prefill } = engine.roles ?? {};
  const counts = [server?.replicas, ...(search?.space?.['server.replicas'] ?? [])];
  return (
    prefill !== undefined ||
    counts.some((replicas) => Number(replicas) > 1) ||
    (adapterFor(engine.kind).needsRouter?.(trace?.request_mode ?? 'chat') ?? false)
  );
}

/** The engine's default space for each role that runs the model and, with a split, the ratio of the two. */
export function defaultSpaceOf(
  kind: EngineKind,
  baseline: Config,
  setting: Setting,
  traffic: WindowFacts,
): Space {
  const adapter = adapterFor(kind);
  const workers = workersOf(baseline);
  // The other role keeps at least one GPU.
  const gpus = Math.max(1, setting.hardware.gpus - (workers.length - 1));
  const own = { ...setting, hardware: { ...setting.hardware, gpus } };
  const space: Space = {};
  for (const { name, replicas, args } of workers) {
    for (const [knob, values] of Object.entries(adapter.defaultSpace(args, own, traffic))) {
      space[name === 'server' ? knob : `${name}.${knob}`] = values;
    }
    const counts = Array.from({ length: Math.max(replicas, Math.min(gpus, 16)) }, (_, at) => at + 1);
    if ((name !== 'server' || replicas > 1) && counts.length > 1) space[`${name}.replicas`] = counts;
  }
  return space;
}

/** All of a spec that decides which programs run, and which files and addresses they reach, by key. Flags and variables aside. */
export function programsOf({
  engine,
  llm,
  quality,
}: Pick<Spec, 'engine' | 'llm' | 'quality'>): Record<string, unknown> {
  const keys = {
    llm,
    quality,
    'engine.image': engine.image,
    'engine.docker_args': engine.docker_args,
    'engine.counters': engine.counters,
    ...Object.fromEntries(
      ROLE_NAMES.map((name) => [`engine.roles.${name}.command`, engine.roles?.[name]?.command]),
    ),
  };
  return Object.fromEntries(Object.entries(keys).filter(([, value]) => value !== undefined));
}

/** The key in the spec that gives a role each of its flags or variables. Those that redline sets have none. */
export function sourcesOf(spec: Written, role: RoleName, section: 'args' | 'env'): Record<string, string> {
  const { engine } = spec;
  const names = (values: Args): string[] => {
    if (section === 'env') return Object.keys(values);
    return role === 'router'
      ? Object.keys(values).map(routerFlag)
      : Object.keys(canonicalArgs(engine.kind, values));
  };
  const shared = role === 'router' && section === 'args' ? {} : engine[section];
  return Object.fromEntries([
    ...names(shared).map((name) => [name, `engine.${section}`] as const),
    ...names(engine.roles?.[role]?.[section] ?? {}).map(
      (name) => [name, `engine.roles.${role}.${section}`] as const,
    ),
  ]);
}
