import { InputError } from '../support/errors.js';
import { canonicalJson } from '../support/plain-data.js';
import { readSmallFile } from '../system/small-file.js';
import { partsOf, type Deployment, type Reader, type ReadOptions } from './deployment.js';
import { commandAndEnv } from './readers/command-and-env.js';
import { readCommand } from './readers/command.js';
import { compose } from './readers/compose.js';
import { engineConfig, namedFlagMap } from './readers/flag-map.js';
import { inferencexMaster } from './readers/inferencex.js';
import { kubernetes } from './readers/kubernetes.js';
import { srtSlurm } from './readers/srt-slurm.js';
import { CannotPatch, lineAt, spliced, Unreadable, type Splice } from './text/text.js';
import { parseYaml } from './yaml/parse.js';
import { YamlTree } from './yaml/tree.js';

const MAX_FILE_BYTES = 1024 * 1024;

/** The kinds of YAML file, from the most particular. Any other text is read as a shell would. */
const READERS: Reader[] = [
  kubernetes,
  compose,
  srtSlurm,
  inferencexMaster,
  commandAndEnv,
  namedFlagMap,
  engineConfig,
];
const COMMAND_KIND = 'launch command';

/** Files that lie beside deployment files, each with a path that gives it away. */
const NOT_DEPLOYMENTS: [string[], string][] = [
  [['0', 'config-keys'], 'a changelog, which describes changes to deployments and holds none'],
  [['engine', 'kind'], 'a redline spec; `redline check` shows its baseline'],
  [['engine', 'from'], 'a redline spec; name the file that its engine.from names'],
];

/** A deployment file as it was read. */
export interface Recipe {
  file: string;
  source: string;
  kind: string;
  /** With these, an edited text is read as this one was. */
  options: ReadOptions;
  /** Never empty. */
  deployments: Deployment[];
}

export async function loadRecipe(file: string, options: ReadOptions = {}): Promise<Recipe> {
  return readRecipe(await readSmallFile(file, MAX_FILE_BYTES, 'deployment file'), file, options);
}

/** Throws an InputError that says why, if the text holds no deployment. */
export function readRecipe(source: string, file: string, options: ReadOptions = {}): Recipe {
  try {
    const { kind, deployments } = isYaml(source, file)
      ? readYaml(source, file, options)
      : { kind: COMMAND_KIND, deployments: readCommand(source) };
    if (deployments.length > 0)
      return { file, source, kind, options: { ...options, engine: deployments[0]!.engine }, deployments };
    const message = `read as a ${kind}${kind === COMMAND_KIND ? '' : ' file'}, but nothing in it starts vLLM, SGLang, TensorRT-LLM or llama.cpp`;
    throw new InputError([{ file, message }]);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    throw new InputError([{ file, line: lineAt(source, error.offset), message: error.message }]);
  }
}

/** The recipe after one edit of its text, which must leave it the same deployments. */
export function edited(recipe: Recipe, splice: Splice): Recipe {
  const shape = ({ deployments }: Recipe): string =>
    canonicalJson(deployments.map((one) => partsOf(one).map(({ name }) => name)));
  try {
    const next = readRecipe(spliced(recipe.source, splice, splice.text), recipe.file, recipe.options);
    if (shape(next) === shape(recipe)) return next;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  throw new CannotPatch('the file would no longer describe the same deployment');
}

function isYaml(source: string, file: string): boolean {
  const first = /^[\ufeff \t]*(?!#|```)(\S.*)/m.exec(source)?.[1] ?? '';
  return (
    /\.(ya?ml|json)$/i.test(file) || /^(---|%YAML|\{\s*(["}]|$)|- |["']?[\w.<-]+["']?:(\s|$))/.test(first)
  );
}

function readYaml(source: string, file: string, options: ReadOptions): Pick<Recipe, 'kind' | 'deployments'> {
  const [first, ...rest] = parseYaml(source, file).map((document) => new YamlTree(document));
  const refuse = (message: string): InputError => new InputError([{ file, message }]);
  if (!first) throw refuse('is empty');
  const mistaken = NOT_DEPLOYMENTS.find(([path]) => first.get(path) !== undefined);
  if (mistaken) throw refuse(`is ${mistaken[1]}`);
  const reader = READERS.find((one) => one.accepts(first, options));
  if (!reader)
    throw refuse(
      `is of no kind that redline reads: ${[...READERS.map(({ kind }) => kind), COMMAND_KIND].join(', ')}`,
    );
  if (rest.length > 0 && reader !== kubernetes)
    throw refuse('holds several YAML documents; give each a file of its own');
  return { kind: reader.kind, deployments: reader.read([first, ...rest], options) };
}
