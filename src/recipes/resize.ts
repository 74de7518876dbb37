import { countOf } from '../engines/flags.js';
import { adapterFor } from '../engines/index.js';
import { InputError } from '../support/errors.js';
import { canonicalJson } from '../support/plain-data.js';
import type { Changes } from './changes.js';
import type { Deployment, Group, Size, Sizes } from './deployment.js';
import { neededGpus } from './import.js';
import { edited, readRecipe, type Recipe } from './read.js';
import { CannotPatch, lineAt } from './text/text.js';

export interface Patched {
  recipe: Recipe;
  /** What else must change by hand, as redline could not write it. */
  advice: string[];
}

/** Gives each group whose flags or replicas were changed the GPUs that it now needs. */
export function resize(
  original: Recipe,
  patched: Recipe,
  deployments: Deployment[],
  changes: Changes,
): Patched {
  const indices = deployments.map((deployment) => original.deployments.indexOf(deployment));
  const wanted = indices.flatMap((index) => {
    const before = sizesOf(original.deployments[index]!, {});
    const sizes = sizesOf(patched.deployments[index]!, changes);
    return patched.deployments[index]!.groups.flatMap(({ name, isFollower }, group) =>
      isFollower || canonicalJson(sizes[name]) === canonicalJson(before[name])
        ? []
        : [{ index, group, size: sizes[name]!, sizes }],
    );
  });
  if (wanted.length === 0) return { recipe: patched, advice: [] };
  // Variants that share their flags may still differ in size.
  let recipe = readRecipe(patched.source, patched.file, { ...patched.options, editsBase: false });
  for (const { index, group, size, sizes } of wanted) {
    const next = withSize(recipe, index, group, size, sizes);
    const keepsOthers = next.deployments.every(
      (one, at) => indices.includes(at) || allotment(one) === allotment(recipe.deployments[at]!),
    );
    if (keepsOthers) recipe = next;
  }
  return {
    recipe,
    advice: wanted.flatMap(({ index, group, size }) =>
      adviceFor(recipe, recipe.deployments[index]!.groups[group]!, size),
    ),
  };
}

function sizesOf({ engine, groups }: Deployment, changes: Changes): Sizes {
  const sizeOf = (group: Group): Size => {
    const key = `${group.name}.replicas`;
    const replicas = key in changes ? countOf(changes[key]) : group.replicas;
    if (replicas === null) throw new InputError([{ key, message: 'must be a positive whole number' }]);
    return { replicas, gpus: neededGpus(adapterFor(engine), group) ?? group.grant?.gpus ?? 1 };
  };
  return Object.fromEntries(
    groups.filter(({ isFollower }) => !isFollower).map((group) => [group.name, sizeOf(group)]),
  );
}

function allotment({ groups }: Deployment): string {
  return canonicalJson(groups.map(({ replicas, grant }) => [replicas, grant?.gpus]));
}

/** The recipe as it was, where the file cannot say it. */
function withSize(start: Recipe, index: number, group: number, size: Size, sizes: Sizes): Recipe {
  const groupIn = (recipe: Recipe): Group => recipe.deployments[index]!.groups[group]!;
  let recipe = start;
  try {
    for (const [path, value] of groupIn(start).sizing?.values(size, sizes) ?? []) {
      const { sizing, replicas } = groupIn(recipe);
      const isReplicas = /^(replicas|num-worker)$/.test(path.at(-1)!);
      if (sizing && (isReplicas ? replicas : sizing.tree.get(path)) !== value)
        recipe = edited(recipe, sizing.tree.set(path, value));
    }
    return recipe;
  } catch (error) {
    if (error instanceof CannotPatch) return start;
    throw error;
  }
}

function adviceFor({ file, source }: Recipe, { name, replicas, grant }: Group, size: Size): string[] {
  const needs = `each ${name} now needs ${size.gpus} ${size.gpus === 1 ? 'GPU' : 'GPUs'}`;
  return [
    replicas !== size.replicas && `${file}: run ${size.replicas} ${name} replicas in place of ${replicas}`,
    !grant && `${file}: ${needs}; see that it gets them, as the file does not say how many it gets`,
    !!grant &&
      grant.gpus !== size.gpus &&
      `${file}:${lineAt(source, grant.offset)}: ${needs}, but ${grant.key} gives it ${grant.gpus}; change that too`,
  ].filter((line) => line !== false);
}
