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
import type { Grant, Granted, LeaseRequest } from '../study/fleet.js';
import { leaseSignal, releaseSignal, type LeaseNews } from './messages.js';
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

interface LeaseState {
  grants?: Grant[];
  /** The pool has taken it back. */
  lost?: boolean;
  timedOut?: boolean;
}

interface Ending {
  heldSeconds: number | null;
  /** A host that did not answer. */
  unreachable?: string;
}

/**
 * Runs `work` while hosts hold GPUs for it; the first grant's host leads. On each host a holding activity owns the GPUs
 * and every process on them, so they are freed however this workflow ends, even by a terminate. Throws if a host is lost.
 */
export async function withLease<T>(terms: LeaseTerms, work: (grants: Grant[]) => Promise<T>): Promise<T> {
  const { needs, alone, gpuKind } = terms;
  const request = { id: uuid4(), holder: workflowInfo().workflowId, needs, alone };
  const lease: LeaseState = {};
  setHandler(leaseSignal, (news: LeaseNews & Pick<Granted, 'peers'>) => {
    if (news.id !== request.id) return;
    if ('grant' in news) lease.grants ??= [news.grant, ...(news.peers ?? [])];
    else if ('lost' in news) lease.lost = true;
    else if (!lease.grants) terms.onWaiting(news.reason);
  });

  const holding = new CancellationScope();
  try {
    while (!lease.grants) {
      await control('ask for GPUs').requestLease(gpuKind, request);
      await condition(() => lease.grants !== undefined, REPEAT_REQUEST);
    }
    const { grants } = lease;
    const held = async (): Promise<never> => {
      await Promise.race([
        ...grants.map((grant) => hold(grant, terms.folder)),
        condition(() => lease.lost === true),
      ]);
      const hosts = grants.map(({ host }) => host).join(' or ');
      throw ApplicationFailure.create({ type: 'LeaseLost', message: `lost the lease on ${hosts}` });
    };
    return await holding.run(() => Promise.race([held(), work(grants)]));
  } catch (error) {
    lease.timedOut = causeOf(error) instanceof TimeoutFailure;
    throw error;
  } finally {
    await CancellationScope.nonCancellable(async () => {
      const ending = lease.grants && (await end(lease.grants, lease));
      if (ending) terms.onEnded(ending.heldSeconds);
      holding.cancel();
      await getExternalWorkflowHandle(poolWorkflowId(gpuKind))
        .signal(releaseSignal, { id: request.id, unreachable: ending?.unreachable })
        .catch(() => undefined);
    });
  }
}

function hold(grant: Grant, folder: string): Promise<void> {
  const gpus = grant.placements.flatMap((placement) => placement.gpus).join(',');
  return onHost(grant.host, `hold GPUs ${gpus} on ${grant.host}`).holdLease(grant, folder);
}

/** Of several hosts, only asking each tells which one was lost. */
async function end(grants: Grant[], { lost, timedOut }: LeaseState): Promise<Ending> {
  if (grants.length === 1) {
    if (timedOut) return { heldSeconds: null, unreachable: grants[0]!.host };
    return { heldSeconds: lost ? null : (await endOnHost(grants[0]!)).heldSeconds };
  }
  const endings = await Promise.all(grants.map(endOnHost));
  const known = endings.flatMap(({ heldSeconds }) => heldSeconds ?? []);
  return {
    heldSeconds: known.length > 0 ? Math.max(...known) : null,
    unreachable: endings.find(({ unreachable }) => unreachable)?.unreachable,
  };
}

/** Quicker than cancelling the holding activity, which only hears of that at its next heartbeat. */
async function endOnHost({ host, id }: Grant): Promise<Ending> {
  try {
    return { heldSeconds: await onHost(host, 'stop the engine and free the GPUs').endLease(id) };
  } catch (error) {
    return { heldSeconds: null, unreachable: causeOf(error) instanceof TimeoutFailure ? host : undefined };
  }
}
