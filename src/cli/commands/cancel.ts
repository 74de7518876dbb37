import type { Command } from 'commander';
import { wholeNumber } from '../command.js';
import { latestRun } from '../observe.js';
import { awaitClose, operate, refuseIfEnded, send } from '../operate.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';

export function define(command: Command): void {
  addStudyArgument(command)
    .option('--trial <id>', 'cancel only this trial; the study goes on', wholeNumber)
    .action((name: string, { trial, ...options }: StoreOptions & { trial?: number }) =>
      operate(name, options, async (session, study) => {
        refuseIfEnded(study);
        if (trial !== undefined) return send(session, study, 'cancelTrial', { trial });
        // A terminated study is still stored as running, and only its workflow can record the cancellation.
        if (!study.open) await send(session, study, 'pause', {});
        await session.call((client) => client.workflow.getHandle(name).cancel());
        await awaitClose(session, name);
        const stillOpen = (await latestRun(session, name))?.open;
        return stillOpen ? `Asked ${name} to cancel; it has not stopped yet.` : `Canceled ${name}.`;
      }),
    );
  addExamples(command, 'cancel chat-8b', 'cancel chat-8b --trial 3');
}
