import type { Tally } from '../study/probe.js';
import { messageOf } from '../support/errors.js';
import type { ThreadContext } from '../system/thread.js';
import { readWindow } from '../trace/window.js';
import { planWorkload } from '../workload/plan.js';
import type { ReplayProgress } from './progress.js';
import type { ReplayJob } from './replay.js';
import { writeRows } from './rows.js';
import { Sender } from './sender.js';

export interface ReplayOutput {
  tally: Tally;
  /** Why the rows could not be written, if so. */
  rowsError: string | null;
}

/** The part of `replay` that runs in its thread. */
export async function replayInThread(
  { target, trace, slo, plan, rowsPath }: ReplayJob,
  context: ThreadContext<ReplayProgress>,
): Promise<ReplayOutput> {
  const workload = planWorkload(await readWindow(trace, plan.window), {
    ...trace,
    samplingU: plan.sampling_u,
    concurrency: plan.concurrency,
    seed: plan.seed,
    pace: plan.pace,
  });
  const sender = new Sender(target, workload, slo, plan.early_stop, trace.conversation_id);
  const tally = await sender.run(context);
  try {
    if (rowsPath !== null) await writeRows(rowsPath, sender.schedule.records, sender.client.retried);
    return { tally, rowsError: null };
  } catch (error) {
    return { tally, rowsError: messageOf(error) };
  }
}
