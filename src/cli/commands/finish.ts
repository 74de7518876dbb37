import type { Command } from 'commander';
import { awaitClose, operate, refuseIfEnded, send } from '../operate.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';

export function define(command: Command): void {
  addStudyArgument(command).action((name: string, options: StoreOptions) =>
    operate(name, options, async (session, study) => {
      refuseIfEnded(study);
      const answer = await send(session, study, 'finish', {});
      await awaitClose(session, name);
      return answer;
    }),
  );
  addExamples(command, 'finish chat-8b');
}
