import { z } from 'zod';
import {
  type Draft,
  keyed,
  parseOuter,
  parseParts,
  passedOn,
  repeatedNames,
  sharedSections,
  variantKeys,
  withVariant,
} from '../matrix/input.js';
import type { Column, Matrix } from '../matrix/matrix.js';
import { adapterNamedBy } from '../spec/engine-rules.js';
import { studyName } from '../spec/schema.js';
import { count, positive } from '../spec/sections/numbers.js';
import { InputError, type Problem } from '../support/errors.js';
import { sum } from '../support/numbers.js';
import { valueAt } from '../support/plain-data.js';
import { expand, type Recipe, selected } from './expand.js';
import { edited, knobPlaces, reaches } from './knobs.js';

/** A sweep's result travels in one Temporal payload. */
const MAX_RECIPES = 128;
const MAX_POINTS = 512;
const MAX_LOADS = 32;

const loads = keyed({
  concurrency: z.array(count).min(1).max(MAX_LOADS).optional(),
  sampling_u: z.array(positive).min(1).max(MAX_LOADS).optional(),
});
const lists = z.record(z.string().min(1), z.array(z.json()).min(1)).nullish();

const schema = keyed({
  ...sharedSections,
  trace: passedOn,
  slo: passedOn,
  matrix: keyed({
    variants: z
      .array(keyed({ ...variantKeys, loads: loads.nullish() }))
      .min(1)
      .nullish(),
    zip: lists,
    product: lists,
    edit: z.record(z.string().min(1), z.json()).nullish(),
    recipes: z
      .never('only `redline sweep` reads recipe files; its --emit writes them out as variants')
      .optional(),
    select: z.array(z.string()).min(1).nullish(),
  }).nullish(),
  loads: loads.nullish(),
  seed: z.number().int().optional(),
  alone: z.boolean().default(false),
  against: z
    .string()
    .refine((text) => text.startsWith('/') || studyName.safeParse(text).success, {
      message: 'expected the name of a sweep, or the absolute path of its results folder',
    })
    .optional(),
});

export type SweepInput = z.output<typeof schema>;
export type Edit = NonNullable<SweepInput['matrix']>['edit'];

/** A row for each recipe of the matrix, and a column for each load. */
export function parseSweep(input: unknown): Matrix {
  const { matrix, loads: sharedLoads, seed, alone, against, ...shared } = parseOuter(schema, input);
  const all = expand(matrix ?? {}, (adapterNamedBy(shared) ?? adapterNamedBy(matrix?.variants?.[0]))?.kind);
  const recipes = selected(all, matrix?.select);
  const columnsOf = (recipe: Recipe): Column[] => loadColumns(recipe.loads ?? sharedLoads);
  checkSize(recipes.length, sum(recipes.map((recipe) => columnsOf(recipe).length)));

  const drafts = recipes.map((recipe): Draft => ({
    row: recipe.name,
    // The load is each column's. Naming one here tells the study's rules that no limit is needed.
    spec: {
      ...edited(recipe.layers.reduce(withVariant, shared), matrix?.edit),
      search: { seed },
      load: { sampling_u: 1 },
    },
    columns: columnsOf(recipe),
    keys: { ...recipe.keys, ...knobPlaces(matrix?.edit) },
  }));
  const parts = parseParts(drafts, [
    ...repeatedNames(all),
    ...trafficProblems(shared, drafts),
    ...editProblems(matrix?.edit, drafts),
  ]);
  const columns = [
    ...new Set(
      drafts
        .flatMap((draft) => draft.columns)
        .sort(byLoad)
        .map(({ name }) => name),
    ),
  ];
  return { kind: 'sweep', name: parts[0]!.spec.name, columns, parts, alone, against };
}

/** Lightest first, so that a load which brings the engine down comes last. */
function loadColumns(listed: SweepInput['loads']): Column[] {
  const closed = [...new Set(listed?.concurrency)].map((concurrency) => ({
    name: `concurrency ${concurrency}`,
    load: { sampling_u: 1, concurrency },
  }));
  const open = [...new Set(listed?.sampling_u)].map((sampling_u) => ({
    name: `sampling_u ${sampling_u}`,
    load: { sampling_u },
  }));
  return [...closed, ...open].map((column) => ({ ...column, window: 0 })).sort(byLoad);
}

function byLoad({ load: a }: Column, { load: b }: Column): number {
  return (a?.concurrency ?? 0) - (b?.concurrency ?? 0) || (a?.sampling_u ?? 0) - (b?.sampling_u ?? 0);
}

function checkSize(recipes: number, points: number): void {
  if (recipes <= MAX_RECIPES && points <= MAX_POINTS) return;
  const message = `has ${recipes} recipes and ${points} points, and one run takes ${MAX_RECIPES} and ${MAX_POINTS} at most; choose some with matrix.select`;
  throw new InputError([{ key: 'matrix', message }]);
}

function trafficProblems(shared: unknown, drafts: Draft[]): Problem[] {
  const idle = drafts.find(({ columns }) => columns.length === 0);
  return [
    idle && {
      key: 'loads',
      message: `${idle.row} has no load; list some under loads.concurrency or loads.sampling_u`,
    },
    valueAt(shared, 'trace.windows') !== undefined && {
      key: 'trace.windows',
      message: 'a sweep replays one window; use trace.window, or `redline compare` for several',
    },
  ].filter((problem) => typeof problem === 'object');
}

function editProblems(edit: Edit, drafts: Draft[]): Problem[] {
  return Object.keys(edit ?? {}).flatMap((knob) => {
    const key = `matrix.edit.${knob}`;
    if (/^(frontend|benchmark)\./.test(knob))
      return [{ key, message: 'only recipe files have such a block' }];
    return drafts.some(({ spec }) => reaches(knob, spec))
      ? []
      : [{ key, message: 'no recipe has this role' }];
  });
}
