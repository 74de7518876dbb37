import { type Client, isGrpcServiceError, WorkflowNotFoundError } from '@temporalio/client';
import { defaultPayloadConverter, fromPayloadsAtIndex } from '@temporalio/common';
import { isMatrixResult, type Kind, KIND_NAMES, kindOf } from '../matrix/result.js';
import type { AnySnapshot } from '../report/matrix-progress.js';
import type { LiveDetail } from '../report/progress.js';
import { otherKind } from '../store/store.js';
import { InputError, RedlineError } from '../support/errors.js';
import type { MatrixProgress } from '../workflows/matrix-messages.js';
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

/** The latest workflow run under a name, or null if Temporal has none. */
export async function latestRun(
  session: Session,
  name: string,
): Promise<{ kind: Kind; open: boolean } | null> {
  try {
    const { type, status } = await session.call((client) => client.workflow.getHandle(name).describe());
    if (!(type in KIND_NAMES))
      throw new InputError([{ key: 'name', message: `${name} is a ${type} workflow` }]);
    return { kind: type as Kind, open: status.name === 'RUNNING' || status.name === 'CONTINUED_AS_NEW' };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return null;
    throw error;
  }
}

export type Progress = StudyProgress | MatrixProgress;

/** What the workflow says of itself. Null if no worker answers. */
export async function queryProgress(
  session: Session,
  name: string,
  runId?: string,
): Promise<Progress | null> {
  try {
    return await session.call(
      (client) => client.workflow.getHandle(name, runId).query(statusQuery),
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

export type Found = Progress & Pick<FoundStudy, 'open'>;

/** For the commands that only a study takes. */
export async function findStudy(session: Session, name: string): Promise<FoundStudy> {
  const found = await findAny(session, name);
  if ('kind' in found) throw otherKind(name, found.kind, 'study');
  return found;
}

/** What has this name, as it stands: from its workflow where one can be asked, and otherwise from the store. */
export async function findAny(session: Session, name: string): Promise<Found> {
  const run = (await session.join()) ? await latestRun(session, name) : null;
  const open = run?.open ?? false;
  // The local store has all that a closed workflow had. A cluster's client has only copies.
  const ask = open ? queryProgress : run && session.isCluster ? queryClosed : null;
  const progress = await ask?.(session, name);
  if (progress) return { ...progress, open };

  const result = await session.store.readAny(name);
  if (result) {
    const command = kindOf(result).replace('study', 'run');
    const absent = open ? NO_WORKER : `\`redline ${command}\` or \`redline up\``;
    const state = { waiting_for: result.status === 'running' ? absent : null, open };
    return isMatrixResult(result)
      ? { kind: result.kind, result, ...state }
      : { spec: result.study.spec, result, ...state };
  }
  if (open) throw new RedlineError(`${name} is waiting for ${NO_WORKER}`);
  const where = session.isCluster ? 'the cluster' : session.store.dir;
  const message = run ? `found no results of ${name} in ${where}` : `no study named ${name} in ${where}`;
  throw new InputError([{ message }], '`redline list` shows the studies.');
}

/** The newest run that has a result: a later one may have been refused for its spec. */
async function queryClosed(session: Session, name: string): Promise<Progress | null> {
  let progress = await queryProgress(session, name);
  const runs = session.client.workflow.list({ query: `WorkflowId = ${JSON.stringify(name)}` });
  if (progress?.result === null) {
    for await (const { runId } of runs) {
      progress = await queryProgress(session, name, runId);
      if (progress?.result !== null) break;
    }
  }
  return progress?.result ? progress : null;
}

/** Its progress, with what its running trials last reported. */
export async function snapshotOf(session: Session, name: string, progress: Progress): Promise<AnySnapshot> {
  const live: AnySnapshot['live'] = {};
  const running = progress.result?.trials.filter(({ outcome }) => outcome === null) ?? [];
  await Promise.all(
    running.map(async (trial) => {
      // Only an ornament: a trial may have ended since the query.
      const detail = await session
        .call((client) => liveDetail(client, name, trial.id))
        .catch(() => undefined);
      if (detail) live[trial.id] = detail;
    }),
  );
  return { name, result: progress.result, waitingFor: progress.waiting_for, live };
}

async function liveDetail(client: Client, study: string, trial: number): Promise<LiveDetail | undefined> {
  const { raw } = await client.workflow.getHandle(trialWorkflowId(study, trial)).describe();
  return (raw.pendingActivities ?? [])
    .map(({ heartbeatDetails }) =>
      fromPayloadsAtIndex(defaultPayloadConverter, 0, heartbeatDetails?.payloads),
    )
    .find(isLiveDetail);
}

function isLiveDetail(beat: unknown): beat is LiveDetail {
  return typeof beat === 'object' && beat !== null && ('last_line' in beat || 'left_s' in beat);
}
