import {
  ApplicationFailure,
  WithStartWorkflowOperation,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import { type Command, InvalidArgumentError } from 'commander';
import { parse as parseYaml } from 'yaml';
import { baselineOf, canonicalKnobs } from '../engines/config.js';
import { approve, isApproved } from '../host/approval.js';
import { plainLines } from '../report/text.js';
import type { Args, FlagValue } from '../spec/schema.js';
import { withKnobs } from '../study/config.js';
import { InputError, messageOf, RedlineError } from '../support/errors.js';
import { COMMANDS, type CommandInput, type CommandName } from '../workflows/messages.js';
import { WORKFLOW_QUEUE } from '../workflows/names.js';
import { printResult } from './command.js';
import { findStudy, type FoundStudy } from './observe.js';
import type { StoreOptions } from './options.js';
import { say } from './say.js';
import { Session } from './session.js';

/** Long enough for a stopped study to be resolved again, or for its engines to stop. */
export const COMMAND_TIMEOUT_MS = 120_000;

/** Does something to a study and prints the sentence that it answers. A local stack is started for it if need be. */
export async function operate(
  name: string,
  options: StoreOptions,
  act: (session: Session, study: FoundStudy) => Promise<string>,
): Promise<void> {
  await Session.with(options.store, async (session) => {
    // A mistyped name or folder must not leave a new stack behind.
    if (!session.mayHaveWorkflows) await findStudy(session, name);
    await session.hold();
    const message = await act(session, await findStudy(session, name));
    printResult(options, { study: name, message }, () => plainLines(message));
    if (!session.outlivesCommand && (await findStudy(session, name)).open) {
      say(`No local stack stays up, so ${name} goes on at the next \`redline run\` or \`redline up\`.`);
    }
  });
}

export function refuseIfEnded({ spec, result, open }: FoundStudy): void {
  if (open || result?.status === 'running') return;
  throw new InputError(
    [{ message: `${spec.name} has ended (${result?.status})` }],
    '`redline extend`, `propose`, `retry` and `seed` open it again.',
  );
}

/** Sends one of the study's updates, and opens the study again if it has stopped. */
export async function send<Name extends CommandName>(
  session: Session,
  study: FoundStudy,
  command: Name,
  input: CommandInput<Name>,
): Promise<string> {
  const { spec } = study;
  refuseIfMalformed(command, input);
  const startWorkflowOperation = new WithStartWorkflowOperation('study', {
    workflowId: spec.name,
    taskQueue: WORKFLOW_QUEUE,
    args: [spec],
    workflowIdConflictPolicy: 'USE_EXISTING',
  });
  try {
    return await session.call(
      (client) => client.workflow.executeUpdateWithStart(command, { args: [input], startWorkflowOperation }),
      COMMAND_TIMEOUT_MS,
    );
  } catch (error) {
    if (!(error instanceof WorkflowUpdateFailedError)) throw error;
    const isClosing = error.cause instanceof ApplicationFailure && error.cause.type === 'StudyClosing';
    if (!isClosing) throw new InputError([{ message: messageOf(error.cause) }]);
    // Its last files and its report take a moment. Then the command meets a study that has ended.
    await awaitClose(session, spec.name);
    const ended = await findStudy(session, spec.name);
    if (!['extend', 'propose', 'retry', 'seed'].includes(command)) refuseIfEnded(ended);
    return send(session, ended, command, input);
  }
}

function refuseIfMalformed(command: CommandName, input: unknown): void {
  const problems = COMMANDS[command].safeParse(input).error?.issues;
  if (problems) throw new InputError(problems.map(({ path, message }) => ({ key: path.join('.'), message })));
}

/** Waits until the study has stopped its engines and written its result. */
export async function awaitClose(session: Session, name: string): Promise<void> {
  const closed = session.call((client) => client.workflow.getHandle(name).result(), COMMAND_TIMEOUT_MS);
  // How it closed is in its status.
  await closed.catch(() => undefined);
}

/**
 * Approves the user's own changes to a trial's config, or to the baseline.
 * What they build on must be approved already: the user has not been shown it.
 */
export async function approveChanges(
  { spec, result }: FoundStudy,
  from: number | undefined,
  set: Args,
): Promise<void> {
  refuseIfMalformed('propose', { set });
  const base =
    result?.trials.find(({ id }) => id === from)?.config ?? result?.study.baseline ?? baselineOf(spec);
  if (!(await isApproved(spec)) || !(await isApproved(spec, base))) return;
  try {
    // With its neighbours in the space, as the search may go on from it.
    const config = withKnobs(base, canonicalKnobs(spec.engine.kind, set));
    await approve({ ...spec, engine: { ...spec.engine, args: config.args, env: config.env } }, config);
  } catch (error) {
    throw error instanceof RedlineError
      ? error
      : new InputError([{ key: '--set', message: messageOf(error) }]);
  }
}

export function addFlagOption(command: Command): Command {
  return command.option(
    '--set <flag=value>',
    'change a flag, or a knob such as env.NAME; null removes it (repeatable)',
    flagAssignment,
  );
}

function flagAssignment(text: string, earlier: Args = {}): Args {
  // `engine.args.X`, as `redline run --set` spells it, is the knob `args.X`.
  const [, knob, value] = /^(?:engine\.)?([^=]+)=(.*)$/s.exec(text) ?? [];
  if (knob === undefined || value === undefined) throw new InvalidArgumentError('Expected FLAG=VALUE.');
  try {
    return { ...earlier, [knob.trim()]: value === '' ? '' : (parseYaml(value) as FlagValue) };
  } catch {
    throw new InvalidArgumentError('The value is not YAML; put it in quotes.');
  }
}
