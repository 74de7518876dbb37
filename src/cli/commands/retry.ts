import type { Command } from 'commander';
import type { Args } from '../../spec/schema.js';
import { wholeNumber } from '../command.js';
import { addFlagOption, approveChanges, operate, send } from '../operate.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';

export function define(command: Command): void {
  addStudyArgument(command).option('--trial <id>', 'the trial (default: the last that failed)', wholeNumber);
  addFlagOption(command).action((name: string, options: StoreOptions & { trial?: number; set?: Args }) =>
    operate(name, options, async (session, study) => {
      const { set = {} } = options;
      const trial = options.trial ?? study.result?.trials.findLast(({ failure }) => failure !== null)?.id;
      await approveChanges(study, trial, set);
      return send(session, study, 'retry', { trial, set });
    }),
  );
  addExamples(
    command,
    'retry chat-8b',
    'retry chat-8b --trial 1 --set max-num-seq=null --set max-num-seqs=64',
  );
}
