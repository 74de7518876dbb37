import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { wordOf } from '../engines/flags.js';
import type { FlagValue } from '../spec/schema.js';
import { holdsSecret } from '../spec/secrets.js';
import { InputError } from '../support/errors.js';
import { parseChange, type Changes } from './changes.js';
import { partsOf, valuesOf, type Deployment } from './deployment.js';
import { imported, type Imported } from './import.js';
import { meaningOf } from './meaning.js';
import { patchRecipe } from './patch.js';
import { loadRecipe, readRecipe, type Recipe } from './read.js';
import { hasKey } from './select.js';
import { withUnknownsSpelled } from './text/references.js';
import type { FileChange } from './write.js';

// Many recipe files at once: their variants, and one edit that reaches them all.

/** Knobs as in `Changes`: `env.X`, `decode.args.X`, `frontend.env.X`, `prefill.replicas`. */
export interface MatrixEdit {
  set?: Changes;
  unset?: string[];
}

export interface Variant extends Imported {
  /** What the edit does to it, one line for each value; empty if nothing. */
  effects: string[];
}

/** Plain data, but `before` and `after` are whole files with any secrets that they hold. */
export interface MatrixFile extends FileChange {
  /** The selected variants, as the edit leaves them. */
  variants: Variant[];
  /** What else must change by hand. */
  advice: string[];
}

/**
 * Expands files, and folders of YAML files, to the variants that `select` names by exact key (all, without it), and
 * works out the edit. It writes nothing: `writeChanges` takes the result.
 */
export async function expandMatrix(
  paths: string[],
  options: { select?: string[]; edit?: MatrixEdit } = {},
): Promise<MatrixFile[]> {
  const { select, edit = {} } = options;
  const recipes: Recipe[] = [];
  for (const file of await filesOf(paths)) recipes.push(await loadRecipe(file));
  const all = recipes.flatMap(({ deployments }) => deployments);
  const unknown = select?.filter((key) => !all.some((deployment) => hasKey(deployment, key))) ?? [];
  if (unknown.length > 0) {
    const problems = unknown.map((key) => ({ message: `no recipe has the key ${key}` }));
    throw new InputError(
      problems,
      `Keys are exact. The variants: ${all.map(({ name }) => name).join(', ')}.`,
    );
  }
  const chosen = all.filter((deployment) => select?.some((key) => hasKey(deployment, key)) ?? true);
  const changes = changesOf(edit, chosen);
  refuseTwins(recipes, chosen);
  return recipes.flatMap((recipe) => {
    const own = recipe.deployments.filter((deployment) => chosen.includes(deployment));
    return own.length > 0 ? [withEdit(recipe, own, changes)] : [];
  });
}

async function filesOf(paths: string[]): Promise<string[]> {
  const files = new Map<string, string>();
  for (const path of paths) {
    const isFolder = (await stat(path).catch(() => null))?.isDirectory();
    const names = isFolder ? (await readdir(path)).filter((name) => /\.ya?ml$/.test(name)).sort() : [];
    if (isFolder && names.length === 0) throw new InputError([{ file: path, message: 'holds no YAML file' }]);
    for (const file of isFolder ? names.map((name) => join(path, name)) : [path]) {
      files.set(await realpath(file).catch(() => file), file);
    }
  }
  return [...files.values()];
}

function changesOf({ set = {}, unset = [] }: MatrixEdit, deployments: Deployment[]): Changes {
  const changes = { ...set, ...Object.fromEntries(unset.map((knob) => [knob, null])) };
  const problems = Object.keys(changes).flatMap((key) => {
    const { owner } = parseChange(key);
    if (key in set && unset.includes(key)) return [{ key, message: 'is both set and unset' }];
    const isFound =
      !owner || deployments.some((deployment) => partsOf(deployment).some(({ name }) => name === owner));
    return isFound ? [] : [{ key, message: `none of the selected recipes has a ${owner}` }];
  });
  if (problems.length > 0) throw new InputError(problems);
  return changes;
}

/** Results go by a variant's name. */
function refuseTwins(recipes: Recipe[], chosen: Deployment[]): void {
  const files = new Map<string, string>();
  for (const { file, deployments } of recipes) {
    for (const { name } of deployments.filter((deployment) => chosen.includes(deployment))) {
      if (files.has(name))
        throw new InputError([
          { file, message: `the name ${name} is also that of a variant in ${files.get(name)}` },
        ]);
      files.set(name, file);
    }
  }
}

function withEdit(recipe: Recipe, deployments: Deployment[], changes: Changes): MatrixFile {
  const indices = deployments.map((deployment) => recipe.deployments.indexOf(deployment));
  // What all variants of a file get is written once, in the part that they share.
  const base = readRecipe(recipe.source, recipe.file, {
    ...recipe.options,
    editsBase: deployments.length === recipe.deployments.length,
  });
  const { recipe: patched, advice } = patchRecipe(
    base,
    indices.map((index) => base.deployments[index]!),
    changes,
  );
  const variants = indices.map((index) => ({
    ...imported(patched, patched.deployments[index]!),
    effects: effectsOf(recipe.deployments[index]!, patched.deployments[index]!),
  }));
  return { file: recipe.file, before: recipe.source, after: patched.source, variants, advice };
}

function effectsOf(before: Deployment, after: Deployment): string[] {
  const [old, now] = [settingsOf(before), settingsOf(after)];
  return Object.keys({ ...old, ...now }).flatMap((knob) => {
    const [from = null, to = null] = [old[knob], now[knob]];
    const name = knob.split('.').at(-1)!;
    const shown = (value: FlagValue): string =>
      value === null
        ? '(not set)'
        : holdsSecret(name, value)
          ? '(secret)'
          : wordOf(withUnknownsSpelled(value));
    return meaningOf(from) === meaningOf(to) ? [] : [`${knob}: ${shown(from)} -> ${shown(to)}`];
  });
}

function settingsOf(deployment: Deployment): Changes {
  const sizes = deployment.groups
    .filter(({ isFollower }) => !isFollower)
    .flatMap(({ name, replicas, grant }): [string, FlagValue][] => [
      [`${name}.replicas`, replicas],
      [`${name}.gpus`, grant?.gpus ?? null],
    ]);
  const values = partsOf(deployment).flatMap((part) =>
    (['args', 'env'] as const).flatMap((section) =>
      Object.entries(valuesOf(part[section])).map(([name, value]): [string, FlagValue] => [
        `${part.name}.${section}.${name}`,
        value,
      ]),
    ),
  );
  return Object.fromEntries([...values, ...sizes]);
}
