import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { reportToPool } from '../../src/activities/fleet.js';
import { packPool } from '../../src/fleet/packed-pool.js';
import { REPORT_INTERVAL_MS, type Pool } from '../../src/fleet/pool.js';
import type { HostReport } from '../../src/study/fleet.js';
import { quantile } from '../../src/support/numbers.js';
import { releaseSignal } from '../../src/workflows/messages.js';
import { poolWorkflowId, WORKFLOW_QUEUE } from '../../src/workflows/names.js';
import { packedPoolQuery } from '../../src/workflows/pool-queries.js';
import type { Testbed } from '../support/testbed.js';
import type { Finding } from './finding.js';

const KIND = 'NVIDIA H100 80GB HBM3';
const HOSTS = 1000;
const WAITING = 200;
const SENDERS = 8;
const LOAD_MS = 20_000;
/** Stands for every trial. No worker serves it, so each signal that it gets adds just one event. */
const HOLDER = 'a-study-with-a-long-name/trial-1';

/** One real pool with made-up hosts, all leased, that report as fast as it accepts, while leases change hands. */
export async function poolLoad(bed: Testbed): Promise<Finding[]> {
  const { client } = bed;
  await bed.addWorkers(['control']);
  const reports = Array.from({ length: HOSTS }, madeUpHost);
  const state = packPool(busyPool(reports));
  await client.workflow.start('trial', { workflowId: HOLDER, taskQueue: 'unserved' });
  const workflowId = poolWorkflowId(KIND);
  const pool = await client.workflow.start('pool', { workflowId, taskQueue: WORKFLOW_QUEUE, args: [state] });
  await pool.query(packedPoolQuery);

  const startMs = performance.now();
  const isOver = () => performance.now() - startMs > LOAD_MS;
  let sent = 0;
  const sending = Array.from({ length: SENDERS }, async () => {
    while (!isOver()) await reportToPool(client, KIND, reports[sent++ % HOSTS]!);
  });
  const handOversMs: number[] = [];
  while (!isOver()) handOversMs.push(await handOver(client, reports[handOversMs.length]!.leases[0]!));
  await Promise.all(sending);
  // A query is answered only once the pool has worked through every report before it.
  const { hosts } = await client.workflow.getHandle(workflowId).query(packedPoolQuery);
  const rate = sent / ((performance.now() - startMs) / 1000);

  const needed = HOSTS / (REPORT_INTERVAL_MS / 1000);
  handOversMs.sort((a, b) => a - b);
  const seconds = (share: number) => (quantile(handOversMs, share) / 1000).toFixed(2);
  return [
    {
      what: `Reports taken by a pool of ${HOSTS} hosts`,
      value: `${rate.toFixed(0)} a second; they send ${needed.toFixed(0)}`,
      met: rate > needed && hosts.length === HOSTS,
    },
    {
      what: '  from a release to the next grant meanwhile',
      value: `median ${seconds(0.5)} s, longest ${seconds(1)} s (${handOversMs.length} hand-overs, ${WAITING} waiting)`,
    },
    {
      what: '  its state',
      value: `${(JSON.stringify(state).length / 2 ** 20).toFixed(2)} MiB of the 2 allowed`,
    },
  ];
}

async function handOver(client: Client, lease: string): Promise<number> {
  const signals = async () => (await client.workflow.getHandle(HOLDER).describe()).historyLength;
  const before = await signals();
  const startMs = performance.now();
  await client.workflow.getHandle(poolWorkflowId(KIND)).signal(releaseSignal, { id: lease });
  while ((await signals()) === before) {
    if (performance.now() - startMs > 3 * LOAD_MS) throw new Error('The pool has stopped granting.');
    await sleep(25);
  }
  return performance.now() - startMs;
}

function madeUpHost(_: unknown, number: number): HostReport {
  const gpu = { kind: KIND, memory_mib: 81_559, island: 0, foreign: false };
  return {
    host: `gpu-node-${number}.1x2y3z4`,
    machine: randomUUID(),
    gpus: Array.from({ length: 8 }, (_, index) => ({ index, id: `GPU-${randomUUID()}`, ...gpu })),
    leases: [randomUUID()],
  };
}

function busyPool(reports: HostReport[]): Pool {
  const now = Date.now();
  const terms = { holder: HOLDER, alone: true };
  return {
    hosts: reports.map((report) => ({ ...report, reported_at: now })),
    grants: reports.map(({ host, gpus, leases }) => ({
      ...terms,
      id: leases[0]!,
      host,
      placements: [{ role: 'server', gpus: gpus.map(({ index }) => index) }],
      granted_at: now,
      taken: true,
    })),
    waiting: Array.from({ length: WAITING }, () => ({
      ...terms,
      id: randomUUID(),
      needs: [{ role: 'server', gpus: 8 }],
      told: 'other trials are using them',
    })),
  };
}
