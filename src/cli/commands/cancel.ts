import { WorkflowUpdateFailedError } from '@temporalio/client';
import type { Command } from 'commander';
import { plainLines } from '../../report/text.js';
import { InputError, messageOf } from '../../support/errors.js';
import { cancelTrialUpdate } from '../../workflows/matrix-messages.js';
import { printResult, wholeNumber } from '../command.js';
import { findAny, latestRun } from '../observe.js';
import { awaitClose, COMMAND_TIMEOUT_MS, refuseIfEnded, send } from '../operate.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';
import { say } from '../say.js';
import { Session } from '../session.js';

export function define(command: Command): void {
  addStudyArgument(command)
    .option('--trial <id>', 'cancel only this trial; the rest goes on', wholeNumber)
    .action((name: string, { trial, ...options }: StoreOptions & { trial?: number }) =>
      Session.with(options.store, async (session) => {
        // A mistyped name or folder must not leave a new stack behind.
        if (!session.mayHaveWorkflows) await findAny(session, name);
        await session.hold();
        const message = await cancel(session, name, trial);
        printResult(options, { study: name, message }, () => plainLines(message));
        if (!session.outlivesCommand && (await latestRun(session, name))?.open) {
          say(`No local stack stays up, so ${name} goes on when it is run again, or at \`redline up\`.`);
        }
      }),
    );
  addExamples(command, 'cancel chat-8b', 'cancel chat-8b --trial 3');
}

async function cancel(session: Session, name: string, trial: number | undefined): Promise<string> {
  const found = await findAny(session, name);
  if ('kind' in found) {
    if (!found.open) throw new InputError([{ message: `${name} is not running` }]);
    if (trial !== undefined) return cancelMatrixTrial(session, name, trial);
  } else {
    refuseIfEnded(found);
    if (trial !== undefined) return send(session, found, 'cancelTrial', { trial });
    // A terminated study is still stored as running, and only its workflow can record the cancellation.
    if (!found.open) await send(session, found, 'pause', {});
  }
  await session.call((client) => client.workflow.getHandle(name).cancel());
  await awaitClose(session, name);
  const stillOpen = (await latestRun(session, name))?.open;
  return stillOpen ? `Asked ${name} to cancel; it has not stopped yet.` : `Canceled ${name}.`;
}

async function cancelMatrixTrial(session: Session, name: string, trial: number): Promise<string> {
  try {
    return await session.call(
      (client) => client.workflow.getHandle(name).executeUpdate(cancelTrialUpdate, { args: [{ trial }] }),
      COMMAND_TIMEOUT_MS,
    );
  } catch (error) {
    throw error instanceof WorkflowUpdateFailedError
      ? new InputError([{ message: messageOf(error.cause) }])
      : error;
  }
}
