import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApplicationFailure,
  CancelledFailure,
  TerminatedFailure,
  WorkflowFailedError,
} from '@temporalio/client';
import type { AnyResult } from '../matrix/result.js';
import type { AnySnapshot } from '../report/matrix-progress.js';
import { nullIfUnreadable } from '../store/store.js';
import { InputError, messageOf, type Problem, RedlineError } from '../support/errors.js';
import {
  findAny,
  isOutage,
  latestRun,
  NO_WORKER,
  type Progress,
  queryProgress,
  snapshotOf,
} from './observe.js';
import type { ProgressView } from './progress-view.js';
import type { Session } from './session.js';

const POLL_MS = 500;

/**
 * Shows a study, a comparison or a sweep until it ends, or until `enough` says so, which gives null.
 * Outages are waited out, and a local stack that has died is replaced.
 */
export async function follow(
  session: Session,
  name: string,
  view: ProgressView,
  enough: (progress: Progress | null) => Promise<boolean>,
): Promise<AnyResult | null> {
  let snapshot: AnySnapshot = { name, result: null, waitingFor: null, live: {} };
  const waitingFor = (what: string): AnySnapshot => ({ ...snapshot, waitingFor: what, live: {} });
  try {
    for (;;) {
      await session.hold();
      try {
        const run = await latestRun(session, name);
        if (!run)
          throw new RedlineError(`Temporal no longer knows ${name}`, 'Run it again to go on from the store.');
        if (!run.open) {
          const result = await resultOf(session, name);
          view.show({ name, result, waitingFor: null, live: {} });
          return result;
        }
        const progress = await queryProgress(session, name);
        session.signal?.throwIfAborted();
        if (await enough(progress)) return null;
        snapshot = progress ? await snapshotOf(session, name, progress) : waitingFor(NO_WORKER);
      } catch (error) {
        if (session.signal?.aborted || !isOutage(error)) throw error;
        snapshot = waitingFor('the Temporal server to come back');
      }
      view.show(snapshot);
      await sleep(POLL_MS, null, { signal: session.signal });
    }
  } finally {
    view.close();
  }
}

/** The result of a workflow that has closed, or the error that it closed with. */
async function resultOf(session: Session, name: string): Promise<AnyResult> {
  try {
    return await session.call((client) => client.workflow.getHandle(name).result() as Promise<AnyResult>);
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const cause = deepest(error);
    const type = cause instanceof ApplicationFailure ? cause.type : null;
    if (type === 'StudyFailed' || cause instanceof CancelledFailure) {
      const found = await findAny(session, name).catch(nullIfUnreadable);
      if (found?.result) return found.result;
    }
    throw explain(name, cause);
  }
}

/** A failure that came through Temporal, as the error that it began as. */
export function explain(name: string, failure: unknown): RedlineError {
  const cause = deepest(failure);
  if (cause instanceof CancelledFailure) return new RedlineError(`${name} was canceled`);
  if (cause instanceof TerminatedFailure) {
    return new RedlineError(`${name} was terminated`, 'Run it again to go on from its stored trials.');
  }
  const details = cause instanceof ApplicationFailure ? (cause.details ?? []) : [];
  const hint = details.find((detail) => typeof detail === 'string');
  const isInput = cause instanceof ApplicationFailure && cause.type === 'InputError';
  if (!isInput) return new RedlineError(`${name}: ${messageOf(cause)}`, hint);
  return new InputError(
    Array.isArray(details[0]) ? (details[0] as Problem[]) : [{ message: cause.message }],
    hint,
  );
}

/** Looks through Temporal's wrappers, down to the failure that redline's own code raised. */
function deepest(error: unknown): unknown {
  if (error instanceof ApplicationFailure || !(error instanceof Error) || !error.cause) return error;
  return deepest(error.cause);
}
