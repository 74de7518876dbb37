import type { Command } from 'commander';
import { imported, type Imported } from '../../recipes/import.js';
import { blockLines } from '../../recipes/yaml/collections.js';
import { counted, plainLines, table } from '../../report/text.js';
import { describeProblem } from '../../support/errors.js';
import { printResult } from '../command.js';
import { addSourceArguments, loadSource, type SourceOptions } from '../deployment-source.js';
import { addExamples } from '../options.js';

export function define(command: Command): void {
  addSourceArguments(command)
    .option('--json', 'print the result as JSON')
    .action(async (file: string | undefined, options: SourceOptions & { json?: boolean }) => {
      const { recipe, deployments } = await loadSource(file, options);
      const all = deployments.map((deployment) => imported(recipe, deployment));
      const variants = all.map(({ name, gpus, roles, problems }) => ({ name, gpus, roles, problems }));
      printResult(options, { ...all[0], variants }, () =>
        plainLines([...render(all[0]!), ...renderVariants(all)].join('\n')),
      );
    });
  addExamples(
    command,
    'import deployment.yaml',
    'import recipe.yaml#override_small --json',
    'import --command "vllm serve Qwen/Qwen3-8B -tp 2"',
  );
}

function render({ file, kind, name, engine, model, gpus, roles, problems, not_carried }: Imported): string[] {
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? ['', title, ...lines.map((line) => `  ${line}`)] : [];
  return [
    `${file} (${kind}): ${name}`,
    ...table([
      ['  engine', engine],
      ['  model', model ?? 'not stated'],
      ['  GPUs', gpuText(gpus)],
    ]),
    ...Object.values(roles).flatMap(({ role, replicas, gpus: each, args, env }) =>
      section(
        `${role}: ${counted(replicas, 'replica')}, GPUs each: ${gpuText(each)}`,
        blockLines({ args, env }),
      ),
    ),
    ...section('Problems', problems.map(describeProblem)),
    ...section(
      'Not carried over',
      not_carried.map((note) => `- ${note}`),
    ),
  ];
}

function renderVariants(all: Imported[]): string[] {
  if (all.length === 1) return [];
  const rows = all.map(({ name, gpus, problems }) => [
    `  ${name}`,
    `GPUs: ${gpuText(gpus)}`,
    problems[0]?.message ?? '',
  ]);
  return [
    '',
    `That is the first of ${all.length} variants. Pick one with ${all[0]!.file}#NAME:`,
    ...table(rows),
  ];
}

function gpuText(gpus: number | null): string {
  return gpus === null ? 'not known from this file' : String(gpus);
}
