import { ROLE_NAMES, type Args, type Env, type FlagValue } from '../spec/schema.js';

export type RoleName = (typeof ROLE_NAMES)[number];

/** A group of like processes. */
export interface Role {
  replicas: number;
  args: Args;
  env: Env;
}

/** The flags and environment of every role. A role's own go over the shared ones. Flag names are canonical. */
export interface Config {
  args: Args;
  env: Env;
  roles: Partial<Record<RoleName, Role>>;
}

/** A place in a config: `args.X`, `env.Y`, `decode.args.X`, `decode.env.Y` or `prefill.replicas`. */
export type Knob = string;

/** The values that the search may give each knob. */
export type Space = Record<Knob, FlagValue[]>;

export function singleServer(args: Args, env: Env = {}): Config {
  return { args, env, roles: { server: { replicas: 1, args: {}, env: {} } } };
}

/** Each role with the shared flags and environment merged in. A router is another program, with flags of its own. */
export function rolesOf(config: Config): (Role & { name: RoleName })[] {
  return ROLE_NAMES.flatMap((name) => {
    const role = config.roles[name];
    if (!role) return [];
    const args = name === 'router' ? role.args : { ...config.args, ...role.args };
    return [{ name, replicas: role.replicas, args, env: { ...config.env, ...role.env } }];
  });
}

/** The roles that run the model: all but the router. */
export function workersOf(config: Config): (Role & { name: RoleName })[] {
  return rolesOf(config).filter(({ name }) => name !== 'router');
}

/** One entry for each process, the router last. Grants, addresses and launch plans all follow this order. */
export function processesOf(config: Config): { role: RoleName; replica: number; args: Args; env: Env }[] {
  return rolesOf(config).flatMap(({ name, replicas, args, env }) =>
    Array.from({ length: replicas }, (_, replica) => ({ role: name, replica, args, env })),
  );
}

const KNOB = /^(?:(server|prefill|decode|router)\.)?(?:(args|env)\.(.+)|replicas)$/s;

export function isKnob(text: string): boolean {
  return KNOB.test(text) && text !== 'replicas';
}

export function parseKnob(knob: Knob): {
  role?: RoleName;
  section: 'args' | 'env' | 'replicas';
  name: string;
} {
  const [, role, section = 'replicas', name = ''] = KNOB.exec(knob) ?? [];
  return { role: role as RoleName | undefined, section: section as 'args' | 'env' | 'replicas', name };
}

/** Every knob that the config sets, with its value. */
export function knobsOf(config: Config): Record<Knob, FlagValue> {
  const flatten = (prefix: string, values: Args | Env): [Knob, FlagValue][] =>
    Object.entries<FlagValue>(values).map(([name, value]) => [`${prefix}.${name}`, value]);
  const entries = [...flatten('args', config.args), ...flatten('env', config.env)];
  for (const [name, role] of Object.entries(config.roles)) {
    entries.push([`${name}.replicas`, role.replicas]);
    entries.push(...flatten(`${name}.args`, role.args), ...flatten(`${name}.env`, role.env));
  }
  return Object.fromEntries(entries.filter(([, value]) => value !== null));
}

/** A copy of the config with these knobs set. `null` removes a flag or a variable. */
export function withKnobs(config: Config, changes: Record<Knob, FlagValue>): Config {
  const copy = JSON.parse(JSON.stringify(config)) as Config;
  for (const [knob, value] of Object.entries(changes)) {
    const { role, section, name } = parseKnob(knob);
    const owner = role ? copy.roles[role] : copy;
    if (!owner) throw new Error(`${knob}: the config has no ${role} role`);
    if (section === 'replicas') (owner as Role).replicas = Number(value);
    else if (value === null) delete owner[section][name];
    else (owner[section] as Args)[name] = value;
  }
  return copy;
}

/** Equal as an engine would read them: `0.9` and `'0.90'` are one value. */
export function sameValue(a: FlagValue | undefined, b: FlagValue | undefined): boolean {
  const meaning = (value: FlagValue = null): string =>
    JSON.stringify(typeof value === 'string' && /^-?\d*\.?\d+$/.test(value) ? Number(value) : value);
  return meaning(a) === meaning(b);
}

export interface KnobChange {
  knob: Knob;
  from: FlagValue;
  to: FlagValue;
}

/** The knobs that differ between two configs; `null` stands for not set. */
export function changesBetween(from: Config, to: Config): KnobChange[] {
  const [before, after] = [knobsOf(from), knobsOf(to)];
  return Object.keys({ ...before, ...after })
    .filter((knob) => !sameValue(before[knob], after[knob]))
    .map((knob) => ({ knob, from: before[knob] ?? null, to: after[knob] ?? null }));
}
