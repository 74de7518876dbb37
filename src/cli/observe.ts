import { type Client, isGrpcServiceError, WorkflowNotFoundError } from '@temporalio/client';
import { defaultPayloadConverter, fromPayloadsAtIndex } from '@temporalio/common';
import type { LiveDetail, Snapshot } from '../report/progress.js';
import type { Trial } from '../study/trial.js';
import { InputError, messageOf, RedlineError } from '../support/errors.js';
import { statusQuery, type StudyProgress } from '../workflows/messages.js';
import { trialWorkflowId } from '../workflows/names.js';
import type { Session } from './session.js';

const QUERY_TIMEOUT_MS = 10_000;
/** gRPC's CANCELLED, UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, FAILED_PRECONDITION, ABORTED, INTERNAL, UNAVAILABLE. */
const PASSING_CODES = [1, 2, 4, 8, 9, 10, 13, 14];

export const NO_WORKER = 'a worker to run its workflow (`redline worker --role control`)';

/** Whether the server or a worker was away, so that the same call may work later. */
export function isOutage(error: unknown): boolean {
  if (isGrpcServiceError(error)) return PASSING_CODES.includes(error.code);
  return error instanceof Error && error.cause !== undefined && isOutage(error.cause);
}

/** The study's latest workflow run, or null if Temporal has none. */
export async function latestRun(session: Session, name: string): Promise<{ open: boolean } | null> {
  try {
    const { type, status } = await session.call((client) => client.workflow.getHandle(name).describe());
    if (type !== 'study') throw new InputError([{ key: 'name', message: `${name} is a ${type} workflow` }]);
    return { open: status.name === 'RUNNING' || status.name === 'CONTINUED_AS_NEW' };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return null;
    throw error;
  }
}

/** What the workflow says of itself. Null if no worker answers. */
export async function queryStudy(session: Session, name: string): Promise<StudyProgress | null> {
  try {
    return await session.call(
      (client) => client.workflow.getHandle(name).query(statusQuery),
      QUERY_TIMEOUT_MS,
    );
  } catch (error) {
    if (isOutage(error)) return null;
    throw error;
  }
}

export interface FoundStudy extends StudyProgress {
  /** Its workflow is running now. */
  open: boolean;
}

/** A study as it stands: from its workflow where one can be asked, and otherwise from the store. */
export async function findStudy(session: Session, name: string): Promise<FoundStudy> {
  const run = (await session.join()) ? await latestRun(session, name) : null;
  const open = run?.open ?? false;
  const stored = await session.store.read(name);
  // A local store is never behind a workflow that has closed, and a run that was refused knows nothing.
  const ask = run && (open || session.isCluster || !stored);
  const progress = ask ? await queryStudy(session, name).catch(nullUnless(open)) : null;
  if (progress && (open || progress.result)) return { ...progress, open };
  if (stored) {
    const idle = open ? NO_WORKER : '`redline run` or `redline up`';
    return {
      spec: stored.study.spec,
      result: stored,
      waiting_for: stored.status === 'running' ? idle : null,
      open,
    };
  }
  if (run && !progress && open) throw new RedlineError(`${name} is waiting for ${NO_WORKER}`);
  const where = session.isCluster ? 'the cluster' : session.storeDir;
  throw new InputError(
    [{ message: `no study named ${name} in ${where}` }],
    '`redline list` shows the studies.',
  );
}

/** A run that failed on its spec has no query to answer. */
function nullUnless(open: boolean): (error: unknown) => null {
  return (error) => {
    if (open) throw new RedlineError(`the study does not answer: ${messageOf(error)}`);
    return null;
  };
}

/** The study with what its running trials last reported. */
export async function snapshotOf(session: Session, name: string, progress: StudyProgress): Promise<Snapshot> {
  const live: Snapshot['live'] = {};
  const running = progress.result?.trials.filter(({ outcome }) => outcome === null) ?? [];
  await Promise.all(
    running.map(async (trial) => {
      // Only an ornament: a trial may have ended since the query.
      const detail = await session.call((client) => liveDetail(client, name, trial)).catch(() => undefined);
      if (detail) live[trial.id] = detail;
    }),
  );
  return { name, result: progress.result, waitingFor: progress.waiting_for, live };
}

async function liveDetail(client: Client, study: string, trial: Trial): Promise<LiveDetail | undefined> {
  const { raw } = await client.workflow.getHandle(trialWorkflowId(study, trial.id)).describe();
  return (raw.pendingActivities ?? [])
    .map(({ heartbeatDetails }) =>
      fromPayloadsAtIndex(defaultPayloadConverter, 0, heartbeatDetails?.payloads),
    )
    .find(isLiveDetail);
}

function isLiveDetail(beat: unknown): beat is LiveDetail {
  return typeof beat === 'object' && beat !== null && ('last_line' in beat || 'left_s' in beat);
}
