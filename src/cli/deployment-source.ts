import { Option, type Command } from 'commander';
import { readRecipe } from '../recipes/read.js';
import { everything, loadSelection, type Selection } from '../recipes/select.js';
import { ENGINE_KINDS, type EngineKind } from '../spec/schema.js';
import { InputError } from '../support/errors.js';

export interface SourceOptions {
  command?: string;
  engine?: EngineKind;
}

export function addEngineOption(command: Command): Command {
  return command.addOption(
    new Option('--engine <kind>', 'whose flags a plain map holds (default: told from their names)').choices(
      ENGINE_KINDS,
    ),
  );
}

/** For a command that reads a deployment from a file or from a pasted command. */
export function addSourceArguments(command: Command): Command {
  return addEngineOption(
    command
      .argument('[file]', 'a deployment file or a shell script; FILE#NAME picks a variant')
      .option('--command <text>', 'a launch command, in place of a file'),
  );
}

export async function loadSource(
  file: string | undefined,
  { command, engine }: SourceOptions,
): Promise<Selection> {
  if (file !== undefined && command === undefined) return loadSelection(file, { engine });
  if (file === undefined && command !== undefined)
    return everything(readRecipe(command, '--command', { engine }));
  throw new InputError([{ message: 'give either a deployment file or --command "vllm serve ..."' }]);
}
