import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApplicationFailure,
  CancelledFailure,
  TerminatedFailure,
  WorkflowFailedError,
} from '@temporalio/client';
import type { Snapshot } from '../report/progress.js';
import type { StudyResult } from '../study/result.js';
import { InputError, messageOf, type Problem, RedlineError } from '../support/errors.js';
import type { StudyProgress } from '../workflows/messages.js';
import { findStudy, isOutage, latestRun, NO_WORKER, queryStudy, snapshotOf } from './observe.js';
import type { ProgressView } from './progress-view.js';
import type { Session } from './session.js';

const POLL_MS = 500;

/**
 * Shows a study until it ends, or until `enough` says so, which gives null.
 * Outages are waited out, and a local stack that has died is replaced.
 */
export async function follow(
  session: Session,
  name: string,
  view: ProgressView,
  enough: (progress: StudyProgress | null) => boolean,
): Promise<StudyResult | null> {
  let snapshot: Snapshot = { name, result: null, waitingFor: null, live: {} };
  const waitingFor = (what: string): Snapshot => ({ ...snapshot, waitingFor: what, live: {} });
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
        const progress = await queryStudy(session, name);
        session.signal?.throwIfAborted();
        if (enough(progress)) return null;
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

/** The result of a study whose workflow has closed, or the error that it closed with. */
async function resultOf(session: Session, name: string): Promise<StudyResult> {
  try {
    return await session.call((client) => client.workflow.getHandle(name).result() as Promise<StudyResult>);
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const cause = deepest(error);
    const type = cause instanceof ApplicationFailure ? cause.type : null;
    if (type === 'StudyFailed' || cause instanceof CancelledFailure) {
      const found = await findStudy(session, name).catch(nullIfUnknown);
      if (found?.result) return found.result;
    }
    throw explain(name, cause);
  }
}

function nullIfUnknown(error: unknown): null {
  if (error instanceof InputError) return null;
  throw error;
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
