import { adapterFor } from '../engines/index.js';
import type { FlagValue } from '../spec/schema.js';
import { InputError } from '../support/errors.js';
import { isMap } from '../support/plain-data.js';
import { stepsFor, type Changes, type Step } from './changes.js';
import { partsOf, valuesOf, type Deployment, type Part } from './deployment.js';
import { isInert } from './flags.js';
import { meaningOf } from './meaning.js';
import { edited, type Recipe } from './read.js';
import { resize, type Patched } from './resize.js';
import { soleUnknown } from './text/references.js';
import { CannotPatch } from './text/text.js';

/**
 * The recipe with the changes made to the given deployments, and every other byte as it was. The text is read again
 * after each edit, and at the end it must mean just what was asked: otherwise this throws an InputError.
 */
export function patchRecipe(original: Recipe, deployments: Deployment[], changes: Changes): Patched {
  const refusal = (message: string): InputError => new InputError([{ file: original.file, message }]);
  if (original.source.includes('\ufffd'))
    throw refusal('not UTF-8 text, so an edit would damage it; save it as UTF-8');
  const plans = original.deployments.map((deployment) =>
    deployments.includes(deployment) ? stepsFor(deployment, changes) : [],
  );
  let recipe = original;
  for (const [index, steps] of plans.entries()) {
    for (const step of steps) {
      try {
        recipe = withStep(recipe, index, step);
      } catch (error) {
        if (!(error instanceof CannotPatch)) throw error;
        throw refusal(`cannot change ${step.name}: ${error.message}`);
      }
    }
  }
  const stray = strayChange(original, recipe, plans);
  if (stray) throw refusal(`cannot be patched: that would also change ${stray}, which shares its text`);
  return resize(original, recipe, deployments, changes);
}

function withStep(start: Recipe, index: number, step: Step): Recipe {
  const { part, section, name, value } = step;
  const tableIn = (recipe: Recipe): Part['args'] => partsOf(recipe.deployments[index]!)[part]![section];
  const wanted = meaningIn(start.deployments[index]!, step);
  let recipe = start;
  // Each round rewrites or removes one entry, which may bring an earlier or a shared one to light.
  for (
    let rounds = tableIn(start).entries.filter((entry) => entry.name === name).length + 3;
    rounds > 0;
    rounds--
  ) {
    const table = tableIn(recipe);
    const entry = table.entries.findLast((one) => one.name === name);
    if (meaningIn(recipe.deployments[index]!, { ...step, value: entry?.value ?? null }) === wanted)
      return recipe;
    if (section === 'env' && isMap(value))
      throw new CannotPatch('its value comes from the host; write that by hand');
    const removes = value === null || (value === false && wanted === undefined);
    recipe = edited(
      recipe,
      !entry ? table.add(name, value) : removes ? entry.remove() : entry.replace(value),
    );
  }
  throw new CannotPatch('the file cannot hold that value');
}

/** Undefined for a value that is as good as none. */
function meaningIn({ engine, groups }: Deployment, { part, section, name, value }: Step): string | undefined {
  if (
    value === null ||
    (section === 'args' && part < groups.length && isInert(adapterFor(engine), name, value))
  )
    return undefined;
  const source = soleUnknown(value);
  return meaningOf(source ? { from_env: source } : value);
}

/** The first thing that differs from the original with the steps taken, in words. */
function strayChange(original: Recipe, patched: Recipe, plans: Step[][]): string | undefined {
  for (const [index, before] of original.deployments.entries()) {
    const after = patched.deployments[index]!;
    if (after.model !== before.model) return `the model of ${before.name}`;
    for (const [part, { name: owner }] of partsOf(before).entries()) {
      for (const section of ['args', 'env'] as const) {
        const steps = plans[index]!.filter((step) => step.part === part && step.section === section);
        const wanted = {
          ...valuesOf(partsOf(before)[part]![section]),
          ...Object.fromEntries(steps.map(({ name, value }) => [name, value])),
        };
        const found = valuesOf(partsOf(after)[part]![section]);
        const meaning = (name: string, value: FlagValue = null): string | undefined =>
          meaningIn(before, { part, section, name, value });
        const name = Object.keys({ ...wanted, ...found }).find(
          (one) => meaning(one, wanted[one]) !== meaning(one, found[one]),
        );
        if (name) return `${owner}.${section}.${name} of ${before.name}`;
      }
    }
  }
  return undefined;
}
