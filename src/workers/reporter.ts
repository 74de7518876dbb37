import type { Client } from '@temporalio/client';
import { reportToPool } from '../activities/fleet.js';
import { reportIntervalMs } from '../fleet/pool.js';
import type { GpuHost } from '../host/gpu-host.js';
import { messageOf } from '../support/errors.js';
import { log } from '../system/log.js';

/** How often a host looks whether someone else has taken or freed a GPU. */
const LOOK_INTERVAL_MS = 2000;
const REPORT_DEADLINE_MS = 5000;

/** Keeps a host's pool informed. Resolves after the first report, with a function that withdraws the host. */
export async function startReporting(host: GpuHost, client: Client): Promise<() => Promise<void>> {
  let last = { text: '', at: -Infinity };
  let stopped = false;
  let queue = Promise.resolve();
  let queued = false;

  async function send(): Promise<void> {
    queued = false;
    const seen = await host.report();
    const report = stopped ? { ...seen, gpus: [] } : seen;
    const text = JSON.stringify(report);
    if (text === last.text && performance.now() - last.at < reportIntervalMs(report)) return;
    await client.withDeadline(Date.now() + REPORT_DEADLINE_MS, () =>
      reportToPool(client, host.gpuKind, report),
    );
    last = { text, at: performance.now() };
  }

  /** One at a time, so that an older report never overtakes a newer one. */
  function look(): Promise<void> {
    if (queued) return queue;
    queued = true;
    return (queue = queue.then(send).catch((error: unknown) => {
      if (last.text) log.warn({ host: host.name, reason: messageOf(error) }, 'cannot report to the pool');
      last.text = '';
    }));
  }

  host.onChange(() => void look());
  const timer = setInterval(() => void look(), LOOK_INTERVAL_MS);
  await look();
  return () => {
    stopped = true;
    clearInterval(timer);
    return look();
  };
}
