import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import { parseSpec, type ParseOptions } from '../spec/parse.js';
import { specSchema, type Spec } from '../spec/schema.js';
import { MAX_SPEC_CHARACTERS, sizeProblem } from '../spec/size.js';
import { InputError, type Problem } from '../support/errors.js';
import { valueAt } from '../support/plain-data.js';
import { readSmallFile } from '../system/small-file.js';
import { describeTrace } from '../trace/describe.js';
import { repeated } from './command.js';
import { withBaselineFile } from './spec-file/from.js';
import { settleLiterals } from './spec-file/literals.js';
import { withOverride } from './spec-file/overrides.js';
import { absolutePaths } from './spec-file/paths.js';
import { Places } from './spec-file/places.js';
import { readYaml } from './spec-file/yaml.js';

/** Leaves room for comments. */
const MAX_FILE_BYTES = 2 * MAX_SPEC_CHARACTERS;

export interface SpecOptions extends ParseOptions {
  set?: string[];
}

export interface SpecFile {
  spec: Spec;
  /** Adds the file and line, or the `--set`, to problems that have only a key. */
  locate: (problems: Problem[]) => Problem[];
}

export function addSpecOptions(command: Command): Command {
  return command.option(
    '--set <key=value>',
    'override a spec key, such as trace.time_scale=10 (repeatable)',
    repeated,
  );
}

/** Reads a YAML or JSON spec, with absolute paths. Throws an InputError with every problem and its place. */
export async function loadSpec(path: string, options: SpecOptions = {}): Promise<SpecFile> {
  const text = await readSmallFile(path, MAX_FILE_BYTES, 'spec');
  return specFromText(text.replace(/^\ufeff/, ''), path, options);
}

/** Like `loadSpec`, for what is or will be the content of the file at `path`. */
export async function specFromText(text: string, path: string, options: SpecOptions = {}): Promise<SpecFile> {
  const { data, places, problems } = await readSpecData(text, path, options.set ?? []);
  try {
    const spec = parseSpec(data, options);
    if (problems.length === 0) return { spec, locate: (found) => places.locate(found) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    problems.push(...error.problems);
  }
  throw new InputError(places.locate([...problems, ...(await traceProblems(data))]));
}

/** A spec that is refused never gets as far as its trace, whose problems belong in the same list. */
async function traceProblems(data: unknown): Promise<Problem[]> {
  const asWritten = specSchema.shape.trace.safeParse(valueAt(data, 'trace')).data;
  const trace = asWritten ?? specSchema.shape.trace.safeParse({ path: valueAt(data, 'trace.path') }).data;
  if (!trace) return [];
  try {
    await describeTrace(trace);
    return [];
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return error.problems;
  }
}

/** The file's data with the overrides applied, before the schema sees it. */
async function readSpecData(
  text: string,
  path: string,
  overrides: string[],
): Promise<{ data: unknown; places: Places; problems: Problem[] }> {
  const yaml = readYaml(text, path);
  const places = new Places(path, yaml.lines);
  const folder = dirname(resolve(path));
  let written = yaml.data;
  for (const assignment of overrides) {
    try {
      const changed = withOverride(written, assignment);
      written = changed.data;
      places.overridden(changed.key);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      yaml.problems.push(...error.problems.map((problem) => ({ ...problem, line: undefined })));
    }
  }
  const tooBig = sizeProblem(written);
  if (tooBig) throw new InputError(places.locate([tooBig]));
  const expanded = await withBaselineFile(written, folder).catch((error: unknown) => {
    throw error instanceof InputError ? new InputError(places.locate(error.problems), error.hint) : error;
  });
  const settled = settleLiterals(expanded.data);
  // A path typed in a shell may also start from the current folder.
  const absolute = absolutePaths(settled.data, (key) => (places.overrideOf(key) ? [folder, '.'] : [folder]));
  return {
    data: absolute.data,
    places,
    problems: [
      ...[yaml, settled, absolute].flatMap((step) => step.problems),
      ...expanded.problemsIn(settled.data),
    ],
  };
}
