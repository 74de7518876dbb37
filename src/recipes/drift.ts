import { adapterFor } from '../engines/index.js';
import type { EngineKind, FlagValue } from '../spec/schema.js';
import { workersOf, type Config, type RoleName } from '../study/config.js';
import { isMap } from '../support/plain-data.js';
import type { Deployment } from './deployment.js';
import { isInert } from './flags.js';
import { imported } from './import.js';
import { isPlacement, isSimulatorFlag, meaningOf, familyOf } from './meaning.js';
import type { Recipe } from './read.js';
import { engineConfig } from './readers/flag-map.js';
import type { Selection } from './select.js';
import { lineAt } from './text/text.js';

/** One of two things to compare. What it does not state is left out, and is not compared. */
export interface Side {
  engine: EngineKind;
  model: string | null;
  config: Config;
  statesVariables: boolean;
  statesReplicas: boolean;
  /** For each replica of a role. */
  grants: Partial<Record<RoleName, number>>;
  /** Where a value stands or is missing, such as `run.yaml:12`. */
  placeOf(role?: RoleName, section?: 'args' | 'env', name?: string): string;
}

/** `null` stands for not set. */
export interface Difference {
  /** Where the sides are files of several variants. */
  variant?: string;
  key: string;
  a: FlagValue;
  b: FlagValue;
  a_place: string;
  b_place: string;
}

export function sideOfFile(recipe: Recipe, deployment: Deployment): Side {
  const { engine, model, config } = imported(recipe, deployment);
  const { groups } = deployment;
  return {
    engine,
    model,
    config,
    statesVariables: recipe.kind !== engineConfig.kind,
    statesReplicas: groups.length > 1 || groups.some(({ sizing }) => sizing),
    grants: Object.fromEntries(
      groups.flatMap(({ name, grant, isFollower }) => (grant && !isFollower ? [[name, grant.gpus]] : [])),
    ),
    placeOf(role, section, name) {
      const entry =
        section &&
        groups.find((group) => group.name === role)?.[section].entries.findLast((one) => one.name === name);
      return entry ? `${recipe.file}:${lineAt(recipe.source, entry.offset)}` : recipe.file;
    },
  };
}

/** A score is per GPU, so it says nothing of how many copies of one server to run. */
export function sideOfConfig(label: string, engine: EngineKind, model: string, config: Config): Side {
  return {
    engine,
    model,
    config,
    statesVariables: true,
    statesReplicas: !config.roles.server,
    grants: {},
    placeOf: () => label,
  };
}

/** Where two sides differ in meaning. */
export function differences(a: Side, b: Side): Difference[] {
  const found: Difference[] = [];
  const compare = (
    key: string,
    values: (FlagValue | undefined)[],
    ...place: Parameters<Side['placeOf']>
  ): void => {
    const [first = null, second = null] = values;
    if (meaningOf(first) === meaningOf(second)) return;
    found.push({ key, a: first, b: second, a_place: a.placeOf(...place), b_place: b.placeOf(...place) });
  };
  const both = <T>(pick: (side: Side) => T): [T, T] => [pick(a), pick(b)];

  compare(
    'engine',
    both(({ engine }) => familyOf(engine)),
  );
  compare(
    'roles',
    both((side) =>
      workersOf(side.config)
        .map(({ name }) => name)
        .sort()
        .join(', '),
    ),
  );
  // The flags of two engines, or of two kinds of role, have nothing in common.
  if (found.length > 0) return found;
  if (a.model !== null && b.model !== null)
    compare(
      'model',
      both(({ model }) => model!.replace(/(?<=.)\/+$/, '')),
    );

  for (const { name: role } of workersOf(a.config)) {
    const prefix = role === 'server' ? '' : `${role}.`;
    const roles = both((side) => workersOf(side.config).find(({ name }) => name === role)!);
    if (a.statesReplicas && b.statesReplicas)
      compare(
        `${role}.replicas`,
        roles.map(({ replicas }) => replicas),
      );
    if (role in a.grants && role in b.grants)
      compare(
        `${role}.gpus_granted`,
        both(({ grants }) => grants[role]),
      );
    for (const section of a.statesVariables && b.statesVariables
      ? (['args', 'env'] as const)
      : (['args'] as const)) {
      for (const name of Object.keys({ ...roles[0][section], ...roles[1][section] })) {
        const values = roles.map((one) => one[section][name] ?? null);
        if (values.every((value) => saysNothing(a.engine, section, name, value))) continue;
        compare(`${prefix}${section}.${name}`, values, role, section, name);
      }
    }
  }
  return found;
}

/** Variants are paired by name. */
export function variantDifferences(a: Selection, b: Selection): Difference[] {
  const names = [...new Set([...a.deployments, ...b.deployments].map(({ name }) => name))];
  return names.flatMap((name): Difference[] => {
    const [first, second] = [a, b].map(({ deployments }) => deployments.find((one) => one.name === name));
    if (first && second)
      return differences(sideOfFile(a.recipe, first), sideOfFile(b.recipe, second)).map((one) => ({
        ...one,
        variant: name,
      }));
    return [
      {
        key: 'variant',
        a: first ? name : null,
        b: second ? name : null,
        a_place: a.recipe.file,
        b_place: b.recipe.file,
      },
    ];
  });
}

/** A variable that comes from the host under its own name is as good as one that is not listed. */
function saysNothing(engine: EngineKind, section: 'args' | 'env', name: string, value: FlagValue): boolean {
  if (value === null || isPlacement(section, name)) return true;
  if (section === 'env') return isMap(value) && ('inherit' in value || value.from_env === name);
  return isSimulatorFlag(name) || isInert(adapterFor(engine), name, value);
}
