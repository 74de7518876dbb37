import { existsSync } from 'node:fs';
import { InputError } from '../support/errors.js';
import type { Deployment, ReadOptions } from './deployment.js';
import { loadRecipe, type Recipe } from './read.js';

const MAX_NAMES_LISTED = 12;

/** Reads `FILE` or `FILE#KEY`. With a key, `deployments` are those that it selects, and the recipe keeps all. */
export async function loadSelection(reference: string, options: ReadOptions = {}): Promise<Selection> {
  const [file, key] = splitReference(reference);
  const recipe = await loadRecipe(file, options);
  return key === undefined ? everything(recipe) : selected(recipe, key);
}

export function splitReference(reference: string): [file: string, key?: string] {
  const at = reference.lastIndexOf('#');
  return at < 0 || existsSync(reference) ? [reference] : [reference.slice(0, at), reference.slice(at + 1)];
}

export interface Selection {
  recipe: Recipe;
  deployments: Deployment[];
}

/** Those that run by default come first. */
export function everything(recipe: Recipe): Selection {
  return {
    recipe,
    deployments: recipe.deployments.toSorted((a, b) => Number(!!a.optional) - Number(!!b.optional)),
  };
}

export function hasKey({ name, keys = [] }: Deployment, key: string): boolean {
  return name === key || keys.includes(key);
}

export function selected(recipe: Recipe, key: string): Selection {
  const deployments = recipe.deployments.filter((deployment) => hasKey(deployment, key));
  if (deployments.length > 0) return { recipe, deployments };
  throw new InputError(
    [{ file: recipe.file, message: `has no variant ${key}` }],
    namesHint(recipe.deployments),
  );
}

/** The one deployment that is meant. Throws an InputError if that is open. */
export function theOne({ recipe, deployments }: Selection): Deployment {
  const byDefault = deployments.filter(({ optional }) => !optional);
  const candidates = byDefault.length > 0 ? byDefault : deployments;
  if (candidates.length === 1) return candidates[0]!;
  const message = `holds ${candidates.length} variants; name one as ${recipe.file}#NAME`;
  throw new InputError([{ file: recipe.file, message }], namesHint(candidates));
}

function namesHint(deployments: Deployment[]): string {
  const names = deployments.slice(0, MAX_NAMES_LISTED).map(({ name }) => name);
  return `Its variants: ${names.join(', ')}${deployments.length > names.length ? ', and more that `redline import` lists' : ''}.`;
}
