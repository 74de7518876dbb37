import { dirname } from 'node:path';
import { z } from 'zod';
import { parseOuter } from '../../matrix/input.js';
import { expandMatrix, type MatrixFile as RecipeFile, type Variant } from '../../recipes/matrix.js';
import { familyOf } from '../../recipes/meaning.js';
import { adapterNamedBy } from '../../spec/engine-rules.js';
import { isKnob } from '../../study/config.js';
import { InputError, type Problem } from '../../support/errors.js';
import { valueAt } from '../../support/plain-data.js';
import type { MatrixData } from '../matrix-file.js';
import { baselineSections } from '../spec-file/from.js';

const schema = z.looseObject({
  matrix: z.looseObject({
    recipes: z.array(z.string().min(1)).min(1),
    select: z.array(z.string()).min(1).nullish(),
    edit: z.record(z.string().min(1), z.json()).nullish(),
    variants: z.never('conflicts with matrix.recipes, whose files are the variants; keep one').optional(),
  }),
});

/** A sweep's data with its recipe files, selected and edited, written out as variants. No file is changed. */
export async function withRecipes({
  data,
  locate,
}: MatrixData): Promise<MatrixData & { files: RecipeFile[] }> {
  if (valueAt(data, 'matrix.recipes') === undefined) return { data, locate, files: [] };
  try {
    const { matrix, ...shared } = parseOuter(schema, data);
    const { recipes, select, edit, ...axes } = matrix;
    const set = Object.fromEntries(
      Object.entries(edit ?? {}).map(([knob, value]) => [fullKnob(knob), value]),
    );
    const files = await expandMatrix(recipes, { select: select ?? undefined, edit: { set } });
    const found = files.flatMap(({ variants }) => variants);
    const problems = found.flatMap((variant) => problemsOf(variant, shared));
    if (problems.length > 0) throw new InputError(problems);
    return {
      data: { ...shared, matrix: { ...axes, variants: found.map((variant) => writtenOut(variant, shared)) } },
      locate: (all) => locate(all.map((problem) => inFile(problem, found))),
      files,
    };
  } catch (error) {
    throw error instanceof InputError ? new InputError(locate(error.problems), error.hint) : error;
  }
}

/** A bare name is a flag, as in a search space. */
function fullKnob(knob: string): string {
  return isKnob(knob) || /^(frontend|benchmark)\./.test(knob) ? knob : `args.${knob}`;
}

/** The spec's own model, engine kind and loads go over a file's, which are those of the site that it was written for. */
function writtenOut(variant: Variant, shared: unknown): unknown {
  const has = (key: string): boolean => (valueAt(shared, key) ?? null) !== null;
  const engine = adapterNamedBy(shared)?.kind ?? variant.engine;
  const here = {
    engine,
    model: has('model.id') ? null : variant.model,
    command: engine === 'sim' || has('engine.command') ? null : variant.command,
  };
  const { name, concurrencies: concurrency } = variant;
  const loads = has('loads') || concurrency.length === 0 ? undefined : { concurrency };
  return { name, ...baselineSections({ ...variant, ...here }, dirname(variant.file)), loads };
}

function problemsOf({ file, name, engine, unresolved }: Variant, shared: unknown): Problem[] {
  const kind = adapterNamedBy(shared)?.kind ?? engine;
  const open = unresolved.filter((knob) => knob !== 'model' || !valueAt(shared, 'model.id'));
  return [
    ...(familyOf(kind) === familyOf(engine) ? [] : [`${name} runs ${engine}, but engine.kind is ${kind}`]),
    ...open.map(
      (knob) =>
        `${name} takes ${knob} from a variable outside the file; give it a value under ${knob === 'model' ? 'model.id' : 'matrix.edit'}`,
    ),
  ].map((message) => ({ file, message }));
}

function inFile(problem: Problem, variants: Variant[]): Problem {
  const [, index, key] = /^matrix\.variants\.(\d+)\.?(.*)$/s.exec(problem.key ?? '') ?? [];
  const variant = variants[Number(index)];
  return variant
    ? { file: variant.file, message: [variant.name, key, problem.message].filter(Boolean).join(': ') }
    : problem;
}
