import { writeFile } from 'node:fs/promises';
import { basename, dirname, relative, resolve } from 'node:path';
import type { Command } from 'commander';
import { imported, type Imported } from '../../recipes/import.js';
import { theOne, type Selection } from '../../recipes/select.js';
import { blockLines } from '../../recipes/yaml/collections.js';
import { plain } from '../../report/text.js';
import { describeProblem, InputError, messageOf } from '../../support/errors.js';
import { describeTrace } from '../../trace/describe.js';
import { positiveNumber } from '../command.js';
import { addSourceArguments, loadSource, type SourceOptions } from '../deployment-source.js';
import { addExamples, validName } from '../options.js';
import { say } from '../say.js';
import { specFromText } from '../spec-file.js';
import { baselineSections } from '../spec-file/from.js';

/** Only somewhere to start from: an SLO is a promise to users, which no file or trace tells. */
const EXAMPLE_LIMITS = { ttft_ms: 2000, tpot_ms: 50 };

interface InitOptions extends SourceOptions {
  trace: string;
  output: string;
  name?: string;
  model?: string;
  ttftMs?: number;
  tpotMs?: number;
}

export function define(command: Command): void {
  addSourceArguments(command)
    .requiredOption('--trace <file>', 'the traffic to tune for')
    .option('-o, --output <file>', 'the spec to write, which must not exist', 'study.yaml')
    .option('--name <name>', "the study's name (default: from the model)", validName)
    .option('--model <id>', 'the model, where the file names none or only an alias')
    .option('--ttft-ms <limit>', 'the longest wait for the first token', positiveNumber)
    .option('--tpot-ms <limit>', 'the longest time per output token', positiveNumber)
    .action(init);
  addExamples(
    command,
    'init --command "vllm serve Qwen/Qwen3-8B -tp 2" --trace chat.jsonl --tpot-ms 40',
    'init deployment.yaml --trace chat.jsonl',
  );
}

async function init(file: string | undefined, options: InitOptions): Promise<void> {
  const selection = await loadSource(file, options);
  const found = imported(selection.recipe, theOne(selection));
  const text = specText(found, file === undefined ? null : referenceTo(selection, options.output), options);
  // Every problem is in what was given, as the spec does not exist yet.
  const { spec } = await specFromText(text, options.output).catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(
      error.problems.map((problem) =>
        problem.file === options.output ? { key: problem.key, message: problem.message } : problem,
      ),
    );
  });
  await describeTrace(spec.trace);
  await writeFile(options.output, text, { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
    const message =
      error.code === 'EEXIST'
        ? 'exists already; name another with --output'
        : `cannot be written: ${messageOf(error)}`;
    throw new InputError([{ file: options.output, message }]);
  });
  for (const problem of found.problems) say(`warning: ${describeProblem(problem)}`);
  for (const note of found.not_carried) say(`not carried over: ${note}`);
  const first = limitsOf(options) ? '' : 'put your own limits under `slo`, then ';
  say(
    `Wrote ${options.output}. Next: ${first}\`redline check ${options.output}\` and \`redline run ${options.output}\`.`,
  );
}

function referenceTo(selection: Selection, output: string): string {
  const { file, deployments } = selection.recipe;
  return (
    relative(dirname(resolve(output)), resolve(file)) +
    (deployments.length > 1 ? `#${theOne(selection).name}` : '')
  );
}

function limitsOf({ ttftMs, tpotMs }: InitOptions): object | null {
  return ttftMs || tpotMs ? { ...(ttftMs && { ttft_ms: ttftMs }), ...(tpotMs && { tpot_ms: tpotMs }) } : null;
}

/** A file stays the one source of its baseline; a command is written out. */
function specText(found: Imported, from: string | null, options: InitOptions): string {
  const open = found.unresolved.filter((knob) => knob !== 'model');
  const id = options.model ?? (found.unresolved.includes('model') ? null : found.model);
  if (id === null)
    throw new InputError([{ file: found.file, message: 'names no model; give one with --model' }]);
  if (open.length > 0) {
    throw new InputError([
      {
        file: found.file,
        message: `${open.join(', ')} must be written out: the variables in them are not defined here`,
      },
    ]);
  }
  const written = baselineSections({ ...found, model: id }, '.');
  const limits = limitsOf(options);
  const name =
    options.name ??
    (basename(id)
      .toLowerCase()
      .replace(/[^\w.-]+/g, '-')
      .replace(/^[\W_]+/, '')
      .slice(0, 100) ||
      'study');
  const path = relative(dirname(resolve(options.output)), resolve(options.trace));
  const section = (comment: string, data: object): string[] => ['', `# ${comment}`, ...blockLines(data)];
  return [
    '# A redline study. `redline check` shows what it would launch and cost; `redline run` runs it.',
    ...blockLines({ name }),
    ...(from && !options.model
      ? []
      : section('A hub id, a folder or a file, as the engine takes it.', { model: written.model })),
    ...(from
      ? section('The baseline is read from this file at each run. `args` and `env` here go over its own.', {
          engine: { kind: found.engine, from },
        })
      : section("The baseline that the search tries to beat, in the engine's own flag names.", {
          engine: written.engine,
        })),
    ...found.not_carried.map((note) => `  # Not carried over: ${plain(note)}`),
    ...section('The traffic. `redline trace` describes it and its windows.', { trace: { path } }),
    '  # window: { start: 0s, duration: 10m }',
    ...section(
      limits
        ? 'The share of requests that must meet every limit, and the limits.'
        : 'These limits are only examples: replace them with your own.',
      {
        slo: { pass_rate: 0.95, ...(limits ?? EXAMPLE_LIMITS) },
      },
    ),
    '',
    '# By default a trial may take all GPUs of a host, and the search picks the flags to try.',
    '# hardware: { gpus: 8 }',
    '# search: { max_trials: 12, max_gpu_hours: 20 }',
    '',
  ].join('\n');
}
