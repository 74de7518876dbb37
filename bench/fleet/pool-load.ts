import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { reportToPool } from '../../src/activities/fleet.js';
import { packPool } from '../../src/fleet/packed-pool.js';
import { reportIntervalMs, type Pool } from '../../src/fleet/pool.js';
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
/** Reports a second. */
const RATES = [35, 70];
/** Long enough for the pool to continue as new, which is its slowest moment. */
const STEP_MS = 24_000;
/** A pool keeps up while freed GPUs go to the next trial within this time. */
const PROMPT_MS = 5000;
const HAND_OVER_EVERY_MS = 1000;
const GIVE_UP_MS = 60_000;
/** Stands for every trial. No worker serves it, so each signal that it gets adds just one event. */
const HOLDER = 'a-study-with-a-long-name/trial-1';

/** One real pool with made-up hosts, all leased, that report ever faster while leases change hands. */
export async function poolLoad(bed: Testbed): Promise<Finding[]> {
  const { client } = bed;
  await bed.addWorkers(['control']);
  const reports = Array.from({ length: HOSTS }, madeUpHost);
  const state = packPool(busyPool(reports));
  await client.workflow.start('trial', { workflowId: HOLDER, taskQueue: 'unserved' });
  const workflowId = poolWorkflowId(KIND);
  const pool = await client.workflow.start('pool', { workflowId, taskQueue: WORKFLOW_QUEUE, args: [state] });
  await pool.query(packedPoolQuery);

  const findings = [
    {
      what: `A pool of ${HOSTS} leased hosts, ${WAITING} trials waiting`,
      value: `${(JSON.stringify(state).length / 2 ** 20).toFixed(2)} MiB of the 2 allowed`,
    },
  ];
  const leases = reports.flatMap((report) => report.leases);
  let sustained = 0;
  for (const rate of RATES) {
    const waitsMs = await whileReporting(client, reports, rate, () => handOvers(client, leases));
    const [median, longest] = [quantile(waitsMs, 0.5), quantile(waitsMs, 1)];
    findings.push({
      what: `  release to next grant at ${rate} reports a second`,
      value: `median ${median} ms, longest ${longest} ms`,
    });
    if (longest > PROMPT_MS) break;
    sustained = rate;
  }
  const [busy, idle] = [leases, []].map((leases) => (1000 * HOSTS) / reportIntervalMs({ leases }));
  const value = `${sustained}; the hosts send ${busy!.toFixed(0)} when busy and ${idle!.toFixed(0)} when idle`;
  return [...findings, { what: 'Reports a second sustained', value, met: sustained > idle! }];
}

/** Sends reports on a schedule, whatever the pool does, for as long as `work` lasts. */
async function whileReporting<T>(
  client: Client,
  reports: HostReport[],
  rate: number,
  work: () => Promise<T>,
): Promise<T> {
  const startMs = performance.now();
  const sent: Promise<void>[] = [];
  const timer = setInterval(() => {
    const due = (Math.min(performance.now() - startMs, 2 * STEP_MS) * rate) / 1000;
    while (sent.length < due) sent.push(reportToPool(client, KIND, reports[sent.length % HOSTS]!));
  }, 10);
  return work().finally(async () => {
    clearInterval(timer);
    await Promise.all(sent);
  });
}

/** The times from a release to the next grant over one step, in ascending order. */
async function handOvers(client: Client, leases: string[]): Promise<number[]> {
  const waitsMs: number[] = [];
  for (const endMs = performance.now() + STEP_MS; performance.now() < endMs;) {
    const [waitMs] = await Promise.all([handOver(client, leases.pop()!), sleep(HAND_OVER_EVERY_MS)]);
    waitsMs.push(Math.round(waitMs));
  }
  return waitsMs.sort((a, b) => a - b);
}

async function handOver(client: Client, lease: string): Promise<number> {
  const signals = async () => (await client.workflow.getHandle(HOLDER).describe()).historyLength;
  const before = await signals();
  const startMs = performance.now();
  await client.workflow.getHandle(poolWorkflowId(KIND)).signal(releaseSignal, { id: lease });
  while ((await signals()) === before) {
    if (performance.now() - startMs > GIVE_UP_MS) throw new Error('The pool has stopped granting.');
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
