import type { Command } from 'commander';
import { operate, refuseIfEnded, send } from '../operate.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';

export function define(command: Command): void {
  addStudyArgument(command).action((name: string, options: StoreOptions) =>
    operate(name, options, (session, study) => {
      refuseIfEnded(study);
      return send(session, study, 'pause', {});
    }),
  );
  addExamples(command, 'pause chat-8b');
}
