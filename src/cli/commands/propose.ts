import type { Command } from 'commander';
import type { Args } from '../../spec/schema.js';
import { wholeNumber } from '../command.js';
import { addFlagOption, approveChanges, operate, send } from '../operate.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';

export function define(command: Command): void {
  addStudyArgument(command).option(
    '--from <trial>',
    "start from this trial's config, not the baseline",
    wholeNumber,
  );
  addFlagOption(command).action((name: string, options: StoreOptions & { from?: number; set?: Args }) => {
    const { from, set } = options;
    if (!set) return command.error('error: give at least one --set FLAG=VALUE');
    return operate(name, options, async (session, study) => {
      await approveChanges(study, from, set);
      return send(session, study, 'propose', { from, set });
    });
  });
  addExamples(command, 'propose chat-8b --from 4 --set max-num-seqs=96');
}
