import { Client } from '@temporalio/client';
import { Worker, type WorkerOptions as TemporalWorkerOptions } from '@temporalio/worker';
import { adviceActivities } from '../activities/advice.js';
import { fleetActivities } from '../activities/fleet.js';
import { hostActivities } from '../activities/host.js';
import { HEARTBEAT_MS, interceptActivity } from '../activities/interceptor.js';
import * as searchActivities from '../activities/search.js';
import { storeActivities } from '../activities/store.js';
import { openHosts, type HostOptions } from '../host/gpu-host.js';
import { Store } from '../store/store.js';
import { within } from '../host/within.js';
import { builtFile } from '../system/paths.js';
import { hostName, hostQueue, STORE_QUEUE, WORKFLOW_QUEUE } from '../workflows/names.js';
import type { TemporalTarget } from './connection.js';
import { metered } from './metrics.js';
import { startReporting } from './reporter.js';
import { connectWhenUp, installRuntime } from './runtime.js';
import { ensureSearchAttributes } from './search-attributes.js';

/** With the cluster down, a worker cannot hand back its tasks. They time out instead. */
const HAND_BACK_MS = 5000;

export interface WorkerOptions {
  temporal: TemporalTarget;
  storeDir: string;
  /** Serve the workflows and own the store. */
  control: boolean;
  /** Serve this machine's GPUs. */
  hosts: Pick<HostOptions, 'worker' | 'gpus' | 'simGpus' | 'devicesFile' | 'address'> | null;
  requireApproval: boolean;
  metricsAddress?: string;
}

export interface Workers {
  /** Ends every engine. Running studies go on when a worker is back. */
  stop(): Promise<void>;
  failed: Promise<never>;
}

export async function startWorkers(options: WorkerOptions): Promise<Workers> {
  const { temporal, storeDir, hosts: hosting } = options;
  installRuntime(options.metricsAddress);
  const hosts = hosting
    ? await openHosts({
        ...hosting,
        dir: new Store(storeDir).hostFolder(hosting.worker),
        nameHost: (kind) => hostName(hosting.worker, kind),
      })
    : [];
  const connection = await connectWhenUp(temporal);
  const { namespace } = temporal;
  const client = new Client({ connection, namespace });

  const queues: TemporalWorkerOptions[] = hosts.map((host) => ({
    taskQueue: hostQueue(host.name),
    activities: metered(host, hostActivities(host, options)),
  }));
  if (options.control) {
    const searchable = await ensureSearchAttributes(temporal);
    queues.push(
      { taskQueue: STORE_QUEUE, activities: storeActivities(new Store(storeDir), client) },
      {
        taskQueue: WORKFLOW_QUEUE,
        activities: {
          ...searchActivities,
          ...fleetActivities(client, searchable),
          ...adviceActivities(options),
        },
        workflowBundle: { codePath: builtFile('workflow-bundle.js') },
        // After a kill -9, a workflow's next step waits this long for the dead worker.
        stickyQueueScheduleToStartTimeout: '1s',
      },
    );
  }
  const workers = await Promise.all(
    queues.map((queue) =>
      Worker.create({
        connection,
        namespace,
        interceptors: { activity: [interceptActivity] },
        // An activity hears of its cancellation in the answer to a heartbeat.
        maxHeartbeatThrottleInterval: HEARTBEAT_MS,
        ...queue,
      }),
    ),
  );
  const running = Promise.all(workers.map((worker) => worker.run()));
  const withdrawals = await Promise.all(hosts.map((host) => startReporting(host, client)));

  return {
    failed: running.then(() => new Promise<never>(() => undefined)),
    async stop() {
      for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
      await Promise.all(hosts.map((host) => host.close()));
      const handedBack = Promise.allSettled([running, ...withdrawals.map((withdraw) => withdraw())]);
      if (await within(HAND_BACK_MS, handedBack)) await connection.close();
    },
  };
}
