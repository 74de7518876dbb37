import type { Client } from '@temporalio/client';
import { within } from '../host/within.js';
import type { Store } from '../store/store.js';
import { trialWorkflowId } from '../workflows/names.js';

/** Together within the time that a save may take. Files that come later bring a drawing of their own. */
const FILES_WAIT_MS = 12_000;
const DRAWING_WAIT_MS = 10_000;
const RECENT_MS = 60_000;

/** Follows a run's last save, so that whoever waits for the workflow finds its report whole. Never rejects. */
export async function drawLastReport(store: Store, client: Client, name: string): Promise<void> {
  const result = await store.readAny(name).catch(() => null);
  const copying = (result?.trials ?? []).filter(
    ({ hosts, ended_at }) => hosts.length > 0 && Date.parse(ended_at ?? '') > Date.now() - RECENT_MS,
  );
  await client.withDeadline(Date.now() + FILES_WAIT_MS, () =>
    Promise.allSettled(
      copying.map(({ id }) => client.workflow.getHandle(`${trialWorkflowId(name, id)}/files`).result()),
    ),
  );
  await within(DRAWING_WAIT_MS, store.reports.drawNow(name));
}
