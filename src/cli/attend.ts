import { existsSync } from 'node:fs';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Command } from 'commander';
import { type AnyResult, isMatrixResult, type Kind, KIND_NAMES } from '../matrix/result.js';
import { verdictOf } from '../report/verdict.js';
import type { TraceSpec } from '../spec/schema.js';
import { nullIfUnreadable, ofKind, otherKind } from '../store/store.js';
import { InputError, type Problem } from '../support/errors.js';
import { stopSignal } from '../system/stop-signal.js';
import { describeTrace } from '../trace/describe.js';
import { WORKFLOW_QUEUE } from '../workflows/names.js';
import { EXIT, printResult } from './command.js';
import { follow } from './follow.js';
import { latestRun, type Progress } from './observe.js';
import { addResultOptions, type StoreOptions } from './options.js';
import { progressView } from './progress-view.js';
import { say } from './say.js';
import { Session, StackStopped } from './session.js';
import { addSpecOptions } from './spec-file.js';
import { printSummary } from './summary.js';

/** `--detach` stays this long for the problems that only a host can find. */
const DETACH_PATIENCE_MS = 10_000;

export interface RunOptions extends StoreOptions {
  set?: string[];
  detach?: boolean;
  fresh?: boolean;
}

export interface TraceFile {
  path: string;
  sha256: string;
}

/** A study, a comparison or a sweep, as a command would start it. */
export interface Runnable {
  kind: Kind;
  name: string;
  /** Checks what this machine can, and approves the programs. Gives the traces that it has read. */
  prepare(session: Session): Promise<TraceFile[]>;
  /** The workflow's first argument, once the session is connected. */
  input(session: Session): Promise<{ name: string; input: unknown }>;
  /** How the workflow that already runs under the name differs, besides in where its files lie. */
  differences(session: Session, progress: Progress): Promise<string[]>;
  refusal(differences: string[]): InputError;
  locate(problems: Problem[]): Problem[];
}

export function addRunOptions(command: Command): Command {
  return addResultOptions(addSpecOptions(command)).option(
    '--detach',
    'return once it runs, and keep the local stack in the background',
  );
}

/** Null for a trace that this machine does not see, as a cluster's hosts may. */
export async function traceFile(session: Session, trace: TraceSpec): Promise<TraceFile | null> {
  if (session.isCluster && trace.path && !existsSync(trace.path)) return null;
  return { path: trace.path, sha256: (await describeTrace(trace)).sha256 };
}

/** Starts it or re-attaches to it, follows it, prints its result and sets the exit code. */
export async function attend(runnable: Runnable, options: RunOptions): Promise<void> {
  const signal = stopSignal();
  let goesOn = false;
  const work = async (session: Session): Promise<void> => {
    const traces = await runnable.prepare(session);
    signal.throwIfAborted();
    await session.hold();
    try {
      await startAndFollow(session, runnable, traces, options);
    } finally {
      goesOn = session.outlivesCommand;
    }
  };

  try {
    await Session.with(options.store, work, signal);
  } catch (error) {
    if (error instanceof InputError) throw new InputError(runnable.locate(error.problems), error.hint);
    if (!signal.aborted && !(error instanceof StackStopped)) throw error;
    const what = error instanceof StackStopped ? error.message : 'interrupted';
    const next = goesOn
      ? `The ${KIND_NAMES[runnable.kind]} goes on; the same command follows it again.`
      : 'The same command resumes it.';
    say(`${runnable.name}: ${what}. ${next}`);
    process.exitCode = EXIT.interrupted;
  }
}

async function startAndFollow(
  session: Session,
  runnable: Runnable,
  traces: TraceFile[],
  options: RunOptions,
): Promise<void> {
  const { name, input } = await runnable.input(session);
  const args = [input, { fresh: options.fresh ?? false }];
  const endedAt = (await session.store.readAny(name).catch(nullIfUnreadable))?.ended_at;
  const started = await start(session, runnable.kind, name, args);
  const link = session.uiUrl ? ` Temporal UI: ${session.uiUrl}/namespaces/default/workflows/${name}` : '';
  say(`${started ? 'Started' : 'Re-attached to'} ${name}.${link}`);

  const detachAtMs = Date.now() + DETACH_PATIENCE_MS;
  let isChecked = started;
  const result = await follow(session, name, progressView(), async (progress) => {
    if (progress && !isChecked) {
      const moved = tracesOf(progress.result).filter((was) => !traces.some(({ path }) => path === was.path));
      const changed = moved.filter(
        (was) => traces.length > 0 && !traces.some(({ sha256 }) => sha256 === was.sha256),
      );
      const differences = [
        ...(await runnable.differences(session, progress)),
        ...changed.map(({ path }) => `trace.path: ${path} -> a file with other content`),
      ];
      if (differences.length > 0) throw runnable.refusal(differences);
      isChecked = progress.result !== null;
      if (!session.isCluster && moved.some(({ path }) => !existsSync(path)))
        await restart(session, runnable.kind, name, input);
    }
    return options.detach === true && (progress?.result?.status === 'running' || Date.now() > detachAtMs);
  });
  if (options.detach) session.moveToBackground();
  if (!result) {
    const facts = { name, status: 'running', ui_url: session.uiUrl };
    return printResult(options, facts, () => `${name} is running. See it with \`redline status ${name}\`.`);
  }
  if (endedAt && result.ended_at === endedAt) {
    say(`${name} had already ended, and these are its stored results. To measure again, give it a new name.`);
  }
  if (session.isCluster) await session.store.write(result);
  printSummary(result, session.store, options);
  process.exitCode = exitCodeOf(result);
}

function tracesOf(result: AnyResult | null): TraceFile[] {
  if (!result) return [];
  return isMatrixResult(result)
    ? result.windows
    : [{ path: result.study.spec.trace.path, sha256: result.study.trace.sha256 }];
}

/** False if one of this name already runs. */
async function start(session: Session, kind: Kind, name: string, args: unknown[]): Promise<boolean> {
  if (!session.isCluster) ofKind(kind, await session.store.readAny(name), 'name');
  try {
    await session.call((client) =>
      client.workflow.start(kind, {
        workflowId: name,
        taskQueue: WORKFLOW_QUEUE,
        args,
        staticSummary: `a redline ${KIND_NAMES[kind]}`,
      }),
    );
    return true;
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    const running = await latestRun(session, name);
    if (running && running.kind !== kind) throw otherKind(name, running.kind, kind, 'name');
    return false;
  }
}

/** A workflow keeps the paths that it began with. A new one goes on from the store. */
async function restart(session: Session, kind: Kind, name: string, input: unknown): Promise<void> {
  say(`The trace has moved, so ${name} goes on from its stored results.`);
  const options = { workflowId: name, taskQueue: WORKFLOW_QUEUE, args: [input] };
  await session.call((client) =>
    client.workflow.start(kind, { ...options, workflowIdConflictPolicy: 'TERMINATE_EXISTING' }),
  );
}

function exitCodeOf(result: AnyResult): number {
  if (result.status === 'failed' || result.status === 'canceled') return EXIT.broke;
  if (!isMatrixResult(result)) return verdictOf(result).word === 'FAIL' ? EXIT.no : EXIT.done;
  const states = result.cells.map(({ state }) => state);
  return states.includes('missing') || !states.includes('measured') ? EXIT.no : EXIT.done;
}
