import type { Slo, TraceSpec } from '../spec/schema.js';
import type { ProbePlan, Tally } from '../study/probe.js';
import { log } from '../system/log.js';
import { runInThread } from '../system/thread.js';
import type { ReplayProgress } from './progress.js';
import type { ReplayOutput } from './replay-thread.js';
import type { Target } from './target.js';

export interface ReplayJob {
  target: Target;
  trace: TraceSpec;
  slo: Slo;
  /** With no `pace` there is no lead-in. */
  plan: ProbePlan;
  /** Where to write one JSON line for each request sent. */
  rowsPath: string | null;
}

export interface ReplayHooks {
  /** Rejects the replay. */
  signal: AbortSignal;
  /** Ends it with what it has seen, as `engine_died`. A refused connection does the same. */
  engineDied?: AbortSignal;
  onProgress?: (progress: ReplayProgress) => void;
}

/** Replays one window at one load. It has a thread to itself, so that it and its caller cannot delay each other. */
export async function replay(
  job: ReplayJob,
  { signal, engineDied, onProgress }: ReplayHooks,
): Promise<Tally> {
  const { tally, rowsError } = await runInThread<ReplayOutput, ReplayProgress>(
    { module: 'load/replay-thread.js', name: 'replayInThread', input: job },
    { signal, wrapUp: engineDied, onProgress },
  );
  if (rowsError !== null) log.warn({ path: job.rowsPath }, `The probe's rows were not saved: ${rowsError}`);
  return tally;
}
