import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { chooseHost } from '../fleet/choose-host.js';
import { emptyPool, type Pool } from '../fleet/pool.js';
import { schedule, type Ruling } from '../fleet/schedule.js';
import type { Spec } from '../spec/schema.js';
import type { HostReport, LeaseRequest } from '../study/fleet.js';
import { SIM_GPU_KIND } from '../study/study.js';
import type { TrialPlan } from '../study/trial.js';
import { poolQuery, reportSignal, requestSignal } from '../workflows/messages.js';
import { poolWorkflowId, WORKFLOW_QUEUE } from '../workflows/names.js';

export interface FleetActivities {
  /** The host that is to resolve a spec, or what is missing. */
  findHost(spec: Spec): Promise<{ host: string } | { missing: string }>;
  requestLease(gpuKind: string, request: LeaseRequest): Promise<void>;
  scheduleLeases(pool: Pool): Promise<Ruling[]>;
  /** Whether this trial would get GPUs at once; with none, whether any would. */
  hasRoom(gpuKind: string, plan: Pick<TrialPlan, 'gpus' | 'alone'> | null): Promise<boolean>;
  hasSearchAttributes(): Promise<boolean>;
}

export function fleetActivities(client: Client, searchable: boolean): FleetActivities {
  async function readPool(workflowId: string): Promise<Pool> {
    try {
      return await client.workflow.getHandle(workflowId).query(poolQuery);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return emptyPool();
      throw error;
    }
  }

  async function poolIds(): Promise<string[]> {
    const running = client.workflow.list({ query: "WorkflowType = 'pool' AND ExecutionStatus = 'Running'" });
    const ids: string[] = [];
    for await (const { workflowId } of running) ids.push(workflowId);
    return ids.sort();
  }

  return {
    async findHost(spec) {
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
      return { missing: `a host with ${wanted} (${connected}); start "redline worker" on one` };
    },

    async requestLease(gpuKind, request) {
      await client.workflow.signalWithStart('pool', {
        ...poolOf(gpuKind),
        signal: requestSignal,
        signalArgs: [request],
      });
    },

    scheduleLeases: async (pool) => schedule(pool),

    async hasRoom(gpuKind, plan) {
      const pool = await readPool(poolWorkflowId(gpuKind));
      const { gpus, alone } = plan ?? { gpus: 1, alone: false };
      const request = { id: '', holder: '', needs: [{ role: 'server', gpus }], alone };
      return 'grant' in (schedule({ ...pool, waiting: [...pool.waiting, request] }).at(-1) ?? {});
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

function poolOf(gpuKind: string): { workflowId: string; taskQueue: string; staticSummary: string } {
  return {
    workflowId: poolWorkflowId(gpuKind),
    taskQueue: WORKFLOW_QUEUE,
    staticSummary: 'grants GPUs to trials',
  };
}
