import type { Slo } from '../spec/schema.js';
import type { Tally } from '../study/probe.js';
import type { RequestRecord, Workload } from '../workload/types.js';
import { hasLimits } from './limits.js';

// A TPOT limit alone is met by serving a few requests fast and queueing the rest. These rules see that queue.

/** The engine is behind while any request has waited this long for its first token... */
export const PATIENCE_MS = 5000;
/** ...and does not keep up if it is behind for this share of the window. */
export const MAX_BEHIND_SHARE = 0.8;

/** In a window shorter than this, a tenth too much load cannot build that wait soon enough. */
const SHORT_WINDOW_MS = 250_000;
/** There, the queue must clear at some time in this last share of the window... */
const LAST_SHARE = 0.4;
/** ...to a wait of less than this share of the window. */
export const MAX_BACKLOG_SHARE = 0.05;
/** Fewer requests than this may all just have long prompts. */
const MIN_BACKLOG_REQUESTS = 4;

export type Queueing = Pick<Tally, 'behind_share' | 'backlog_share'>;

/** A request's wait for its first token. */
interface Wait {
  fromMs: number;
  toMs: number;
}

export function mustKeepUp(slo: Slo): boolean {
  return (slo.ttft_ms ?? slo.e2e_ms) === undefined && hasLimits(slo);
}

export function fallsBehind(queueing: Queueing, slo: Slo): boolean {
  return (
    mustKeepUp(slo) &&
    (queueing.behind_share >= MAX_BEHIND_SHARE || queueing.backlog_share >= MAX_BACKLOG_SHARE)
  );
}

/** The queue up to `nowMs`, with `excusedMs` taken off each wait. */
export function measureQueueing(
  workload: Workload,
  records: readonly RequestRecord[],
  nowMs: number,
  excusedMs: (record: RequestRecord) => number = () => 0,
): Queueing {
  const waits = records
    // A request that was refused is a miss, and waits for nothing.
    .filter((record) => record.plan.dueMs <= nowMs && (record.firstTokenMs !== null || !record.finished))
    .map((record) => ({
      fromMs: record.plan.dueMs,
      toMs: Math.max(record.plan.dueMs, (record.firstTokenMs ?? nowMs) - excusedMs(record)),
    }));
  return { behind_share: behindShare(workload, waits), backlog_share: backlogShare(workload, waits) };
}

function behindShare({ windowStartMs, windowMs }: Workload, waits: Wait[]): number {
  let behindMs = 0;
  let countedToMs = windowStartMs;
  for (const wait of waits) {
    const fromMs = Math.max(wait.fromMs + PATIENCE_MS, countedToMs);
    const toMs = Math.min(wait.toMs, windowStartMs + windowMs);
    if (toMs <= fromMs) continue;
    behindMs += toMs - fromMs;
    countedToMs = toMs;
  }
  return behindMs / windowMs;
}

/** How far the shortest wait late in the window lies above the shortest of all. A burst clears; overload does not. */
function backlogShare({ windowStartMs, windowMs }: Workload, waits: Wait[]): number {
  if (windowMs >= SHORT_WINDOW_MS) return 0;
  const endMs = windowStartMs + windowMs;
  const late = waits.filter((wait) => wait.fromMs >= endMs - LAST_SHARE * windowMs);
  if (late.length < MIN_BACKLOG_REQUESTS || late.every((wait) => wait.toMs <= endMs)) return 0;
  return (shortestMs(late) - shortestMs(waits)) / windowMs;
}

function shortestMs(waits: Wait[]): number {
  return waits.reduce((least, wait) => Math.min(least, wait.toMs - wait.fromMs), Infinity);
}
