import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { chooseHost } from '../fleet/choose-host.js';
import { unpackPool, type PackedPool } from '../fleet/packed-pool.js';
import { emptyPool, type Pool } from '../fleet/pool.js';
import { schedule, type Ruling } from '../fleet/schedule.js';
import type { Spec } from '../spec/schema.js';
import type { HostReport, LeaseRequest } from '../study/fleet.js';
import { SIM_GPU_KIND } from '../study/study.js';
import type { TrialPlan } from '../study/trial.js';
import { reportSignal, requestSignal } from '../workflows/messages.js';
import { poolWorkflowId, WORKFLOW_QUEUE } from '../workflows/names.js';
import { hasRoomQuery, packedPoolQuery } from '../workflows/pool-queries.js';

export interface FleetActivities {
  /** The host that is to resolve a spec, or what is missing. While that is what the caller `knows`, it is retried. */
  findHost(spec: Spec, knows?: string): Promise<{ host: string } | { missing: string }>;
  requestLease(gpuKind: string, request: LeaseRequest): Promise<void>;
  /** The rulings that their holders have not been told yet. */
  scheduleLeases(pool: PackedPool): Promise<Ruling[]>;
  /** Whether this trial would get GPUs at once; with none, whether any would. */
  hasRoom(gpuKind: string, plan: Pick<TrialPlan, 'gpus' | 'alone'> | null): Promise<boolean>;
  hasSearchAttributes(): Promise<boolean>;
}

export function fleetActivities(client: Client, searchable: boolean): FleetActivities {
  function readPool(workflowId: string): Promise<Pool> {
    const asked = client.workflow.getHandle(workflowId).query(packedPoolQuery);
    return asked.then(unpackPool, ifNoPool(emptyPool()));
  }

  async function poolIds(): Promise<string[]> {
    const running = client.workflow.list({ query: "WorkflowType = 'pool' AND ExecutionStatus = 'Running'" });
    const ids: string[] = [];
    for await (const { workflowId } of running) ids.push(workflowId);
    return ids.sort();
  }

  return {
    async findHost(spec, knows) {
      const simulated = spec.engine.kind === 'sim';
      const pools = await Promise.all(
        (simulated ? [poolWorkflowId(SIM_GPU_KIND)] : await poolIds()).map(readPool),
      );
      const found = chooseHost(
        spec,
        pools.map(({ hosts }) => hosts),
      );
      if (found) return { host: found.host };
      const kinds = pools.flatMap(({ hosts }) => hosts[0]?.gpus[0]?.kind ?? []).join(', ');
      const wanted = simulated ? 'simulated GPUs' : (spec.hardware.gpu_kind ?? 'real hardware');
      const connected = kinds ? `the connected hosts have: ${kinds}` : 'none is connected';
      const missing = `a host with ${wanted} (${connected}); start "redline worker" on one`;
      // Retries, unlike a loop in the workflow, add nothing to a history however long the wait.
      if (missing === knows)
        throw ApplicationFailure.create({ message: `waiting for ${missing}`, category: 'BENIGN' });
      return { missing };
    },

    async requestLease(gpuKind, request) {
      await client.workflow.signalWithStart('pool', {
        ...poolOf(gpuKind),
        signal: requestSignal,
        signalArgs: [request],
      });
    },

    scheduleLeases: async (pool) =>
      schedule(unpackPool(pool)).filter(
        (ruling, at) => 'grant' in ruling || ruling.reason !== pool.waiting[at]?.told,
      ),

    async hasRoom(gpuKind, plan) {
      const { gpus, alone } = plan ?? { gpus: 1, alone: false };
      const pool = client.workflow.getHandle(poolWorkflowId(gpuKind));
      return pool.query(hasRoomQuery, { needs: [{ role: 'server', gpus }], alone }).catch(ifNoPool(false));
    },

    hasSearchAttributes: async () => searchable,
  };
}

export async function reportToPool(client: Client, gpuKind: string, report: HostReport): Promise<void> {
  await client.workflow.signalWithStart('pool', {
    ...poolOf(gpuKind),
    signal: reportSignal,
    signalArgs: [report],
  });
}

function ifNoPool<T>(answer: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof WorkflowNotFoundError) return answer;
    throw error;
  };
}

function poolOf(gpuKind: string): { workflowId: string; taskQueue: string; staticSummary: string } {
  return {
    workflowId: poolWorkflowId(gpuKind),
    taskQueue: WORKFLOW_QUEUE,
    staticSummary: 'grants GPUs to trials',
  };
}
