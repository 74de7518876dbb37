import { createReadStream } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import type { Command } from 'commander';
import { parseSpec, type ParseOptions } from '../spec/parse.js';
import { specSchema, type Spec } from '../spec/schema.js';
import { MAX_SPEC_CHARACTERS, sizeProblem } from '../spec/size.js';
import { InputError, messageOf, type Problem } from '../support/errors.js';
import { valueAt } from '../support/plain-data.js';
import { describeTrace } from '../trace/describe.js';
import { repeated } from './command.js';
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
  const { data, places, problems } = await readSpecData(path, options.set ?? []);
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
  path: string,
  overrides: string[],
): Promise<{ data: unknown; places: Places; problems: Problem[] }> {
  const yaml = readYaml(await readSmallFile(path), path);
  const places = new Places(path, yaml.lines);
  let { data } = yaml;
  for (const assignment of overrides) {
    try {
      const changed = withOverride(data, assignment);
      data = changed.data;
      places.overridden(changed.key);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      yaml.problems.push(...error.problems.map((problem) => ({ ...problem, line: undefined })));
    }
  }
  const tooBig = sizeProblem(data);
  if (tooBig) throw new InputError(places.locate([tooBig]));
  const folder = dirname(resolve(path));
  const settled = settleLiterals(data);
  // A path typed in a shell may also start from the current folder.
  const absolute = absolutePaths(settled.data, (key) => (places.overrideOf(key) ? [folder, '.'] : [folder]));
  return {
    data: absolute.data,
    places,
    problems: [yaml, settled, absolute].flatMap((step) => step.problems),
  };
}

async function readSmallFile(file: string): Promise<string> {
  const refuse = (message: string): InputError => new InputError([{ file, message }]);
  const stream = createReadStream(file, { end: MAX_FILE_BYTES });
  const text = await readText(stream).catch((error: NodeJS.ErrnoException) => {
    throw refuse(error.code === 'ENOENT' ? 'no such file' : `cannot be read: ${messageOf(error)}`);
  });
  if (stream.bytesRead > MAX_FILE_BYTES)
    throw refuse(`larger than ${MAX_FILE_BYTES / 1024} KiB, so it is not a spec`);
  if (text.includes('\0')) throw refuse('not UTF-8 text; save it as UTF-8');
  return text;
}
