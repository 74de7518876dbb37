import { existsSync } from 'node:fs';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Command } from 'commander';
import { approve } from '../host/approval.js';
import { verdictOf } from '../report/verdict.js';
import { specDifferences } from '../spec/difference.js';
import { parseSpec } from '../spec/parse.js';
import type { Spec } from '../spec/schema.js';
import { nameInUse } from '../study/name-in-use.js';
import type { StudyResult } from '../study/result.js';
import { InputError } from '../support/errors.js';
import { stopSignal } from '../system/stop-signal.js';
import { describeTrace } from '../trace/describe.js';
import type { StudyOptions } from '../workflows/messages.js';
import { WORKFLOW_QUEUE } from '../workflows/names.js';
import { EXIT, printResult } from './command.js';
import { follow } from './follow.js';
import { addResultOptions, type StoreOptions } from './options.js';
import { progressView } from './progress-view.js';
import { say } from './say.js';
import { Session, StackStopped } from './session.js';
import { addSpecOptions, type SpecFile } from './spec-file.js';
import { printSummary } from './summary.js';

/** `--detach` stays this long for the problems that only a host can find. */
const DETACH_PATIENCE_MS = 10_000;

export interface RunOptions extends StoreOptions {
  set?: string[];
  detach?: boolean;
  fresh?: boolean;
}

export function addRunOptions(command: Command): Command {
  return addResultOptions(addSpecOptions(command)).option(
    '--detach',
    'return once the study runs, and keep the local stack in the background',
  );
}

/** Starts the study or re-attaches to it, follows it, prints its result and sets the exit code. */
export async function runStudy(
  { spec, locate }: SpecFile,
  options: RunOptions,
  chooseName?: (session: Session) => Promise<string>,
): Promise<void> {
  const signal = stopSignal();
  let goesOn = false;
  const work = async (session: Session): Promise<void> => {
    // A cluster's hosts may see a trace that this machine does not.
    if (!session.isCluster || existsSync(spec.trace.path)) await describeTrace(spec.trace);
    signal.throwIfAborted();
    await approve(spec);
    await session.hold();
    try {
      await attend(session, { ...spec, name: (await chooseName?.(session)) ?? spec.name }, options);
    } finally {
      goesOn = session.outlivesCommand;
    }
  };

  try {
    await Session.with(options.store, work, signal);
  } catch (error) {
    if (error instanceof InputError) throw new InputError(locate(error.problems), error.hint);
    if (!signal.aborted && !(error instanceof StackStopped)) throw error;
    const what = error instanceof StackStopped ? error.message : 'interrupted';
    const next = goesOn
      ? 'The study goes on; the same command follows it again.'
      : 'The same command resumes it.';
    say(`${spec.name}: ${what}. ${next}`);
    process.exitCode = EXIT.interrupted;
  }
}

async function attend(session: Session, spec: Spec, options: RunOptions): Promise<void> {
  const { name } = spec;
  const started = await start(session, spec, { fresh: options.fresh ?? false });
  say(
    `${started ? 'Started' : 'Re-attached to'} ${name}.${session.uiUrl ? ` Temporal UI: ${session.uiUrl}` : ''}`,
  );

  const detachAtMs = Date.now() + DETACH_PATIENCE_MS;
  const result = await follow(session, name, progressView(), (progress) => {
    const differences = progress && !started ? specDifferences(parseSpec(progress.spec), spec) : [];
    if (differences.length > 0) throw nameInUse(name, differences);
    return options.detach === true && (progress?.result?.status === 'running' || Date.now() > detachAtMs);
  });
  if (options.detach) session.moveToBackground();
  if (!result) {
    const facts = { name, status: 'running', ui_url: session.uiUrl };
    return printResult(options, facts, () => `${name} is running. See it with \`redline status ${name}\`.`);
  }
  if (session.isCluster) await session.store.write(result);
  printSummary(result, session.store, options);
  process.exitCode = exitCodeOf(result);
}

/** False if a study of this name already runs. */
async function start(session: Session, spec: Spec, options: StudyOptions): Promise<boolean> {
  try {
    const start = { workflowId: spec.name, taskQueue: WORKFLOW_QUEUE, args: [spec, options] };
    await session.call((client) => client.workflow.start('study', start));
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}

function exitCodeOf(result: StudyResult): number {
  if (result.status === 'failed' || result.status === 'canceled') return EXIT.broke;
  return verdictOf(result).word === 'FAIL' ? EXIT.no : EXIT.done;
}
