import type { Command } from 'commander';
import { operate, send } from '../operate.js';
import { addExamples, addStudyArgument, seedSource, type StoreOptions } from '../options.js';

export function define(command: Command): void {
  addStudyArgument(command)
    .requiredOption('--from <study>', 'a study or a results folder', seedSource)
    .action((name: string, options: StoreOptions & { from: string }) =>
      operate(name, options, (session, study) => send(session, study, 'seed', { from: options.from })),
    );
  addExamples(command, 'seed chat-8b --from chat-8b-last-week');
}
