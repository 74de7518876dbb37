import { dirname, resolve } from 'node:path';
import type { Matrix, MatrixKind } from '../matrix/matrix.js';
import { parseMatrix } from '../matrix/parse.js';
import { MAX_SPEC_CHARACTERS, sizeProblem } from '../spec/size.js';
import { InputError, type Problem } from '../support/errors.js';
import { type Path } from '../support/plain-data.js';

import { readSmallFile } from '../system/small-file.js';
import { withBaselineFiles } from './matrix-file/baselines.js';
import { settleLiterals } from './spec-file/literals.js';
import { isBranch, withOverride } from './spec-file/overrides.js';
import { absolutePaths } from './spec-file/paths.js';
import { Places } from './spec-file/places.js';
import { readYaml } from './spec-file/yaml.js';

export interface MatrixFile {
  /** What the workflow is given: the file's data, with absolute paths. */
  input: unknown;
  matrix: Matrix;
  locate: (problems: Problem[]) => Problem[];
}

/**
 * Whether a value is text, a number or a path depends on its key. These keys are read like a key of a study's spec,
 * where '' is the top: a candidate is laid out like a spec, and a product like a search space.
 */
const READ_AS: [RegExp, string][] = [
  [/^(candidates\.\d+\.best_of|against)$/, 'seed_from'],
  [/^(trace\.windows\.\d+\.name|matrix\.select\.\d+)$/, 'name'],
  [/^(trace\.windows\.\d+\.path|matrix\.recipes\.\d+)$/, 'trace.path'],
  [/^matrix\.(zip|product|edit)$/, 'search.space'],
  [/^(candidates|matrix\.variants)\.\d+$/, ''],
];

export interface MatrixData {
  data: unknown;
  locate: MatrixFile['locate'];
}

/** Reads a comparison's or a sweep's spec. Throws an InputError with the problems and their places. */
export async function readMatrixData(path: string, overrides: string[] = []): Promise<MatrixData> {
  const text = await readSmallFile(path, 2 * MAX_SPEC_CHARACTERS, 'spec');
  const yaml = readYaml(text.replace(/^\ufeff/, ''), path);
  const places = new Places(path, yaml.lines);
  let { data } = yaml;
  for (const assignment of overrides) {
    const changed = withOverride(data, assignment);
    data = changed.data;
    places.overridden(changed.key);
  }
  const refusal = (problems: Problem[]): InputError => new InputError(places.locate(problems));
  const tooBig = sizeProblem(data);
  if (tooBig) throw refusal([tooBig]);

  const [folder, problems] = [dirname(resolve(path)), yaml.problems];
  const baselines = await withBaselineFiles(data, folder, problems);
  // A path typed in a shell may also start from the current folder.
  const folders: Folders = (key) => (places.overrideOf(key) ? [folder, '.'] : [folder]);
  data = settle(baselines.data, [], '', folders, problems);
  problems.push(...baselines.problemsIn(data));
  if (problems.length > 0) throw refusal(problems);
  return { data, locate: (found) => places.locate(found) };
}

export function matrixFile(kind: MatrixKind, { data, locate }: MatrixData): MatrixFile {
  try {
    return { input: data, matrix: parseMatrix(kind, data), locate };
  } catch (error) {
    throw error instanceof InputError ? new InputError(locate(error.problems), error.hint) : error;
  }
}

type Folders = Parameters<typeof absolutePaths>[1];

/** Settles the value at `place` as if a study's spec had it at `asKey`, after those within it that are read otherwise. */
function settle(value: unknown, place: Path, asKey: string, folders: Folders, problems: Problem[]): unknown {
  const within = (part: unknown, path: Path): unknown => {
    const [, readAs] = READ_AS.find(([pattern]) => pattern.test(path.join('.'))) ?? [];
    if (path !== place && readAs !== undefined) return settle(part, path, readAs, folders, problems);
    if (Array.isArray(part)) return part.map((item, at) => within(item, [...path, String(at)]));
    if (!isBranch(part)) return part;
    return Object.fromEntries(
      Object.entries(part).map(([name, child]) => [name, within(child, [...path, name])]),
    );
  };
  const names = asKey.split('.').filter(Boolean);
  const keyHere = (key = ''): string => [...place, ...key.split('.').slice(names.length)].join('.');
  const settled = settleLiterals(
    names.reduceRight((inner, name) => ({ [name]: inner }), within(value, place)),
  );
  const absolute = absolutePaths(settled.data, (key) => folders(keyHere(key)));
  problems.push(
    ...[...settled.problems, ...absolute.problems].map((one) => ({ ...one, key: keyHere(one.key) })),
  );
  return names.reduce((outer, name) => (outer as Record<string, unknown>)[name], absolute.data);
}
