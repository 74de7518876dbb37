import type { EngineAdapter } from '../engines/adapter.js';
import { wordOf } from '../engines/flags.js';
import { adapterFor } from '../engines/index.js';
import { secretFlagVariable } from '../engines/secrets.js';
import { env as envSchema, type Args, type EngineKind, type Env, type FlagValue } from '../spec/schema.js';
import { holdsSecret, isWrittenOut } from '../spec/secrets.js';
import type { Config, Knob, RoleName } from '../study/config.js';
import type { Problem } from '../support/errors.js';
import { sum } from '../support/numbers.js';
import { canonicalJson } from '../support/plain-data.js';
import { valuesOf, type Deployment, type Group } from './deployment.js';
import { MODEL_FLAGS, settingWith } from './flags.js';
import { isPlacement } from './meaning.js';
import type { Recipe } from './read.js';
import { soleUnknown, unknownsIn, withUnknownsSpelled } from './text/references.js';
import { lineAt } from './text/text.js';

export interface ImportedRole {
  role: RoleName;
  replicas: number;
  /** What the flags need for each replica. Null where that depends on something outside the file. */
  gpus: number | null;
  /** What the file gives each replica, if it says. */
  gpus_granted: number | null;
  args: Args;
  env: Env;
}

/** A deployment as plain data that is safe to show and to store: it holds no secret. */
export interface Imported {
  file: string;
  kind: string;
  name: string;
  engine: EngineKind;
  model: string | null;
  command: string[] | null;
  /** Of all roles and replicas. */
  gpus: number | null;
  roles: Partial<Record<RoleName, ImportedRole>>;
  config: Config;
  concurrencies: number[];
  /** The knobs, or `model`, whose values hold a `${NAME}` that the file does not define. */
  unresolved: Knob[];
  /** Where the file contradicts itself. */
  problems: Problem[];
  not_carried: string[];
}

export function imported(recipe: Recipe, deployment: Deployment): Imported {
  const { name, engine } = deployment;
  const groups = deployment.groups.filter(({ isFollower }) => !isFollower);
  const adapter = adapterFor(engine);
  const notes = [...deployment.notCarried];
  const all = groups.map((group) => roleOf(adapter, group, notes));
  const roles = withLikeGroupsJoined(all, notes);
  const model = holdsSecret('', deployment.model) ? null : deployment.model;
  const unresolved = [
    ...(unknownsIn(model).length > 0 ? ['model'] : []),
    ...roles.flatMap((role) => unresolvedKnobs(role)),
  ];
  const counts = all.map(({ replicas, gpus, gpus_granted }) => replicas * (gpus ?? gpus_granted ?? NaN));
  return withUnknownsSpelled({
    file: recipe.file,
    kind: recipe.kind,
    name,
    engine,
    model,
    command: deployment.command ?? null,
    gpus: Number.isNaN(sum(counts)) ? null : sum(counts),
    roles: Object.fromEntries(roles.map((role) => [role.role, role])),
    config: configOf(roles),
    concurrencies: deployment.concurrencies ?? [],
    unresolved,
    problems: groups.flatMap((group, index) => shortage(recipe, group, all[index]!)),
    not_carried: [
      ...new Set([
        ...notes,
        ...unresolved.map((knob) => `the value of ${knob}, which uses a variable from outside the file`),
      ]),
    ],
  });
}

/** Null where a flag that may decide it is not in the file. */
export function neededGpus(adapter: EngineAdapter, { args, grant }: Group): number | null {
  const values = valuesOf(args);
  const isOpen = adapter.gpuFlags.some((flag) => unknownsIn(values[flag]).length > 0);
  const isElsewhere = (adapter.fileFlag ?? '') in values && !adapter.gpuFlags.some((flag) => flag in values);
  return isOpen || isElsewhere ? null : adapter.gpus(values, settingWith(grant?.gpus));
}

function roleOf(adapter: EngineAdapter, group: Group, notes: string[]): ImportedRole {
  const role: ImportedRole = {
    role: group.name,
    replicas: group.replicas,
    gpus: neededGpus(adapter, group),
    gpus_granted: group.grant?.gpus ?? null,
    args: {},
    env: {},
  };
  for (const [name, value] of Object.entries(valuesOf(group.env))) {
    if (isPlacement('env', name)) notes.push(`${name}, which redline sets itself`);
    else if (!envSchema.safeParse({ [name]: '' }).success)
      notes.push('a variable whose name no shell could set');
    else role.env[name] = variableValue(name, value, notes);
  }
  for (const [flag, value] of Object.entries(valuesOf(group.args))) {
    const variable = isWrittenOut([value].flat()[0]) ? secretFlagVariable(adapter, flag) : null;
    if (variable) role.env[variable] = { from_env: soleUnknown(value) ?? variable };
    if (variable)
      notes.push(`${flag}, a secret: it is read from ${soleUnknown(value) ?? variable} on the host`);
    else if (holdsSecret(flag, value)) notes.push(`${flag}, which holds a secret`);
    else if (isPlacement('args', flag)) notes.push(`${flag}, which redline sets itself`);
    else if (!MODEL_FLAGS.includes(flag)) role.args[flag] = value;
  }
  const file = role.args[adapter.fileFlag ?? ''];
  if (file) notes.push(`the flags in ${wordOf(file)}, which the engine reads itself`);
  const { gpus, gpus_granted: granted } = role;
  if (gpus !== null && granted !== null && gpus < granted)
    notes.push(`${granted - gpus} of the ${granted} GPUs of each ${role.role}, which its flags leave idle`);
  return role;
}

function variableValue(name: string, value: FlagValue, notes: string[]): Env[string] {
  const source = soleUnknown(value);
  if (source) return { from_env: source };
  if (!isWrittenOut(value) || !holdsSecret(name, value)) return value as Env[string];
  notes.push(`the value of ${name}, a secret: it is read from the host's environment`);
  return { from_env: name };
}

/** A config has one role of each name. */
function withLikeGroupsJoined(groups: ImportedRole[], notes: string[]): ImportedRole[] {
  const roles = new Map<RoleName, ImportedRole>();
  for (const group of groups) {
    const first = roles.get(group.role);
    if (first && canonicalJson([first.args, first.env]) !== canonicalJson([group.args, group.env])) {
      notes.push(`how the ${group.role} processes differ from each other: the first stands for all`);
    }
    roles.set(group.role, { ...(first ?? group), replicas: (first?.replicas ?? 0) + group.replicas });
  }
  return [...roles.values()];
}

function unresolvedKnobs(role: ImportedRole): Knob[] {
  const prefix = role.role === 'server' ? '' : `${role.role}.`;
  return (['args', 'env'] as const).flatMap((section) =>
    Object.entries(role[section]).flatMap(([name, value]) =>
      unknownsIn(value).length > 0 ? [`${prefix}${section}.${name}`] : [],
    ),
  );
}

function configOf(roles: ImportedRole[]): Config {
  const server = roles.find(({ role }) => role === 'server');
  if (server)
    return {
      args: server.args,
      env: server.env,
      roles: { server: { replicas: server.replicas, args: {}, env: {} } },
    };
  return {
    args: {},
    env: {},
    roles: Object.fromEntries(roles.map(({ role, replicas, args, env }) => [role, { replicas, args, env }])),
  };
}

function shortage({ file, source }: Recipe, { grant }: Group, { role, gpus }: ImportedRole): Problem[] {
  if (!grant || gpus === null || gpus <= grant.gpus) return [];
  const message = `the flags of each ${role} need ${gpus} GPUs, but ${grant.key} gives it ${grant.gpus}`;
  return [{ file, line: lineAt(source, grant.offset), message }];
}
