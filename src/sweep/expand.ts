import { canonicalKnobs } from '../engines/config.js';
import { type Variant, variantPlaces } from '../matrix/input.js';
import type { Part } from '../matrix/matrix.js';
import { knobName, valueText } from '../report/trial-text.js';
import { closestWord } from '../spec/keys.js';
import type { EngineKind, FlagValue } from '../spec/schema.js';
import { InputError } from '../support/errors.js';
import { knobLayer, specKey } from './knobs.js';
import type { SweepInput } from './spec.js';

/** Checked before anything is multiplied out. `select` may then choose among this many. */
const MAX_COMBINATIONS = 4096;

type Axes = NonNullable<SweepInput['matrix']>;

/** One config of a matrix. */
export interface Recipe {
  /** Its exact key, such as `small/max-num-seqs=64`. */
  name: string;
  /** The key of its variant, which selects all of that variant's recipes. */
  variant: string | undefined;
  /** Where the input names it. */
  key: string;
  /** What it lays over the shared sections, in order. */
  layers: Omit<Variant, 'name'>[];
  keys: Part['keys'];
  loads: SweepInput['loads'];
}

/** A knob with one of its values. */
interface Choice {
  knob: string;
  value: FlagValue;
  key: string;
}

/** Every variant, at every position of the zipped lists, with every combination of the product's. */
export function expand({ variants, zip, product }: Axes, kind: EngineKind | undefined): Recipe[] {
  const axes = [
    zipped(zip ?? {}),
    ...Object.entries(product ?? {}).map(([knob, values]) => productAxis(knob, values)),
  ];
  const count = axes.reduce((total, axis) => total * axis.length, variants?.length ?? 1);
  if (count > MAX_COMBINATIONS) {
    const message = `multiplies out to ${count} recipes, and ${MAX_COMBINATIONS} is the most`;
    throw new InputError([{ key: 'matrix', message }]);
  }
  refuseDoubles(
    axes.flatMap(([first = []]) => first),
    kind,
  );

  const combinations = axes.reduce((all, axis) =>
    all.flatMap((one) => axis.map((more) => [...one, ...more])),
  );
  return (variants ?? [null]).flatMap((variant, index) =>
    combinations.map((choices) =>
      recipeOf(variant, variant ? `matrix.variants.${index}` : 'matrix', choices),
    ),
  );
}

/** By exact key: a pattern that matched more than was meant would cost hours. */
export function selected(recipes: Recipe[], keys: Axes['select']): Recipe[] {
  if (!keys) return recipes;
  const names = recipes.map(({ name }) => name);
  const hasKey = ({ name, variant }: Recipe, key: string): boolean => key === name || key === variant;
  const unknown = keys.filter((key) => !recipes.some((recipe) => hasKey(recipe, key)));
  if (unknown.length === 0) return recipes.filter((recipe) => keys.some((key) => hasKey(recipe, key)));
  throw new InputError(
    unknown.map((key) => ({
      key: 'matrix.select',
      message: `no recipe has the key "${key}"; one is "${closestWord(key, names) ?? names[0]}"`,
    })),
  );
}

/** The later of two would win, and a recipe would not be what its key says. */
function refuseDoubles(choices: Choice[], kind: EngineKind | undefined): void {
  const meaning = ({ knob, value }: Choice): string | undefined =>
    kind ? Object.keys(canonicalKnobs(kind, { [knob]: value }))[0] : specKey(knob);
  for (const choice of choices) {
    const first = choices.find((other) => meaning(other) === meaning(choice));
    if (first !== choice)
      throw new InputError([{ key: choice.key, message: `sets the same as ${first?.key}; keep one` }]);
  }
}

function zipped(lists: NonNullable<Axes['zip']>): Choice[][] {
  const entries = Object.entries(lists);
  const length = Math.max(1, ...entries.map(([, values]) => values.length));
  const uneven = entries.filter(([, values]) => values.length !== length && values.length !== 1);
  if (uneven.length > 0) {
    throw new InputError(
      uneven.map(([knob, values]) => ({
        key: `matrix.zip.${knob}`,
        message: `has ${values.length} values where the longest list has ${length}; give ${length}, or one for all`,
      })),
    );
  }
  return Array.from({ length }, (_, at) =>
    entries.map(([knob, values]) => ({
      knob,
      value: values[at % values.length]!,
      key: `matrix.zip.${knob}`,
    })),
  );
}

function productAxis(knob: string, values: FlagValue[]): Choice[][] {
  return values.map((value) => [{ knob, value, key: `matrix.product.${knob}` }]);
}

function recipeOf(
  variant: NonNullable<Axes['variants']>[number] | null,
  key: string,
  choices: Choice[],
): Recipe {
  const settings = choices.map(({ knob, value }) => `${knobName(knob)}=${valueText(value)}`).join(',');
  return {
    name: [variant?.name, settings].filter(Boolean).join('/') || 'base',
    variant: variant?.name,
    key,
    layers: [variant ?? {}, ...choices.map(({ knob, value }) => knobLayer(knob, value))],
    keys: {
      ...(variant && variantPlaces(variant, key)),
      ...Object.fromEntries(choices.map((choice) => [specKey(choice.knob), choice.key])),
    },
    loads: variant?.loads,
  };
}
