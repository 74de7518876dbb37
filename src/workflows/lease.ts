import {
  ApplicationFailure,
  CancellationScope,
  condition,
  getExternalWorkflowHandle,
  setHandler,
  TimeoutFailure,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Grant, LeaseRequest } from '../study/fleet.js';
import { leaseSignal, releaseSignal } from './messages.js';
import { poolWorkflowId } from './names.js';
import { causeOf, control, onHost } from './proxies.js';

/** A request is repeated in case its pool was terminated meanwhile. */
const REPEAT_REQUEST = '10m';

export interface LeaseTerms extends Pick<LeaseRequest, 'needs' | 'alone'> {
  gpuKind: string;
  /** Where the host keeps what is written under the lease. */
  folder: string;
  onWaiting(reason: string): void;
  /** Null if the host was lost before it could say. */
  onEnded(heldSeconds: number | null): void;
}

/**
 * Runs `work` while a host holds GPUs for it. The holding activity owns the GPUs and every process on them,
 * so they are freed however this workflow ends, even by a terminate. Throws if the host is lost.
 */
export async function withLease<T>(terms: LeaseTerms, work: (grant: Grant) => Promise<T>): Promise<T> {
  const { needs, alone, gpuKind } = terms;
  const request = { id: uuid4(), holder: workflowInfo().workflowId, needs, alone };
  const lease: { grant?: Grant; lost?: boolean; unreachable?: string } = {};
  setHandler(leaseSignal, (news) => {
    if (news.id !== request.id) return;
    if ('grant' in news) lease.grant ??= news.grant;
    else if ('lost' in news) lease.lost = true;
    else if (!lease.grant) terms.onWaiting(news.reason);
  });

  const holding = new CancellationScope();
  try {
    while (!lease.grant) {
      await control('ask for GPUs').requestLease(gpuKind, request);
      await condition(() => lease.grant !== undefined, REPEAT_REQUEST);
    }
    const { grant } = lease;
    const gpus = grant.placements.flatMap((placement) => placement.gpus).join(',');
    const held = async (): Promise<never> => {
      await Promise.race([
        onHost(grant.host, `hold GPUs ${gpus} on ${grant.host}`).holdLease(grant, terms.folder),
        condition(() => lease.lost === true),
      ]);
      throw ApplicationFailure.create({ type: 'LeaseLost', message: `lost the lease on ${grant.host}` });
    };
    return await holding.run(() => Promise.race([held(), work(grant)]));
  } catch (error) {
    if (causeOf(error) instanceof TimeoutFailure) lease.unreachable = lease.grant?.host;
    throw error;
  } finally {
    await CancellationScope.nonCancellable(async () => {
      const { grant, lost, unreachable } = lease;
      if (grant) terms.onEnded(lost || unreachable ? null : await endLease(grant));
      holding.cancel();
      await getExternalWorkflowHandle(poolWorkflowId(gpuKind))
        .signal(releaseSignal, { id: request.id, unreachable })
        .catch(() => undefined);
    });
  }
}

/** Quicker than cancelling the holding activity, which only hears of that at its next heartbeat. */
function endLease({ host, id }: Grant): Promise<number | null> {
  return onHost(host, 'stop the engine and free the GPUs')
    .endLease(id)
    .catch(() => null);
}
