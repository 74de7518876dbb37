import { Option, type Command } from 'commander';
import { differences, sideOfConfig, sideOfFile } from '../../recipes/drift.js';
import { asEngineConfig, asShell, patchedWith, type Winner } from '../../recipes/export.js';
import { familyOf } from '../../recipes/meaning.js';
import { loadSelection, theOne } from '../../recipes/select.js';
import { writeChanges } from '../../recipes/write.js';
import { rolesOf, type RoleName } from '../../study/config.js';
import { InputError } from '../../support/errors.js';
import { EXIT, printResult } from '../command.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';
import { say } from '../say.js';
import { findWinner } from '../winner.js';

interface ExportOptions extends StoreOptions {
  format: 'shell' | 'config';
  role?: RoleName;
  patch?: string;
  inPlace?: boolean;
}

interface Exported {
  text: string;
  /** What else must be done to deploy what was measured. */
  advice: string[];
}

export function define(command: Command): void {
  addStudyArgument(command)
    .addOption(
      new Option('--format <format>', "a shell command, or a file for the engine's --config")
        .choices(['shell', 'config'])
        .default('shell'),
    )
    .addOption(
      new Option('--role <role>', 'whose config file to write').choices(['server', 'prefill', 'decode']),
    )
    .addOption(
      new Option('--patch <file>', 'print this deployment file with the tuned values in it').conflicts([
        'format',
        'role',
      ]),
    )
    .option('--in-place', 'with --patch: replace the file instead of printing it')
    .action(exportWinner);
  addExamples(
    command,
    'export chat-8b > serve.sh',
    'export chat-8b --format config > vllm.yaml',
    'export chat-8b --patch deployment.yaml --in-place',
  );
}

async function exportWinner(name: string, options: ExportOptions): Promise<void> {
  if (options.inPlace && options.patch === undefined)
    throw new InputError([{ message: '--in-place needs --patch FILE' }]);
  if (options.role && options.format !== 'config')
    throw new InputError([{ message: '--role needs --format config' }]);
  const { winner, label, simulated } = await findWinner(name, options.store);
  // A patched file gains no comment, so there the label is only said.
  if (!winner || options.patch !== undefined) say(label.join('\n'));
  if (!winner) {
    if (options.json) printResult(options, { text: null, advice: label, simulated }, () => '');
    process.exitCode = EXIT.no;
    return;
  }
  const exported =
    options.patch === undefined
      ? written(winner, label, options)
      : await patched(winner, options.patch, options);
  for (const line of exported.advice) say(`note: ${line}`);
  if (options.json) printResult(options, { ...exported, simulated }, () => '');
  else if (!options.inPlace) process.stdout.write(exported.text);
}

function written(winner: Winner, label: string[], { format, role }: ExportOptions): Exported {
  const header = label.map((line) => `# ${line}\n`).join('');
  if (format === 'shell') return { text: header + asShell(winner), advice: [] };
  const text = header + asEngineConfig(winner, role);
  const names = rolesOf(winner.config).flatMap(({ name, env }) =>
    (role ?? name) === name ? Object.keys(env) : [],
  );
  return {
    text,
    advice:
      names.length > 0 ? [`a config file holds no variables; set ${names.join(', ')} as the spec does`] : [],
  };
}

async function patched(winner: Winner, reference: string, { inPlace }: ExportOptions): Promise<Exported> {
  const { kind } = winner.spec.engine;
  const selection = await loadSelection(reference, { engine: familyOf(kind) });
  const { file, source, deployments } = selection.recipe;
  const { recipe, advice } = patchedWith(winner, selection);
  if (inPlace) {
    await writeChanges([{ file, before: source, after: recipe.source }]);
    say(recipe.source === source ? `${file} holds the tuned values already.` : `Patched ${file}.`);
  }
  const deployed = sideOfFile(recipe, recipe.deployments[deployments.indexOf(theOne(selection))]!);
  const rest = differences(sideOfConfig('', kind, winner.spec.model.id, winner.config), deployed).map(
    ({ key }) => key,
  );
  const drift = `${file} also differs from what was measured in ${rest.join(', ')}; these were not tuned, and are left as they are`;
  return { text: recipe.source, advice: rest.length > 0 ? [...advice, drift] : advice };
}
