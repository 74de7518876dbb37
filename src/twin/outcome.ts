import {
  fallsBehind,
  MAX_BACKLOG_SHARE,
  MAX_BEHIND_SHARE,
  measureQueueing,
  mustKeepUp,
} from '../slo/keeping-up.js';
import { ttftLimitMs } from '../slo/limits.js';

import { likelyTotalMs, longestStallMs, paceMs, RequestRules, ttftMs } from '../slo/request-rules.js';
import type { Slo } from '../spec/schema.js';
import type { EngineLoad } from '../study/probe.js';
import { quantile } from '../support/numbers.js';
import type { RequestRecord, Workload } from '../workload/types.js';
import { Playback } from './playback.js';
import type { SimulatedEngine, SplitEngine } from './types.js';
import type { Replay } from './workloads.js';

// Replays for fitting and predicting. They ask only what those need, which costs far less than a referee's tally.

/** The drain of a probe that has no limits to bound it. */
const LONGEST_DRAIN_MS = 600_000;
const QUEUE_STRETCHES = 24;

export interface Played {
  workload: Workload;
  records: RequestRecord[];
  /** The judged requests that were due by `endMs`. */
  due: RequestRecord[];
  endMs: number;
  load: EngineLoad;
}

/** To the end of the drain, or to `untilMs`. */
export function play(
  engine: SimulatedEngine | SplitEngine,
  { workload, length }: Pick<Replay, 'workload' | 'length'>,
  slo: Slo,
  untilMs = Infinity,
): Played {
  const { drainEndMs, windowEndMs } = new RequestRules(workload, slo, () => 0);
  const endMs = Math.min(untilMs, drainEndMs, windowEndMs + LONGEST_DRAIN_MS);
  const playback = new Playback(engine, workload, slo.max_stall_ms !== undefined);
  const { records } = playback.schedule;
  playback.advanceTo(endMs);
  playback.recordProgress();
  const due = records.filter((record) => record.plan.judged);
  if (length < 1) stretchQueue(due, endMs, length);
  return { workload, records, due, endMs, load: playback.load() };
}

/**
 * A queue that stands, and so delays every request of a stretch, grows for as long as its overload lasts. Over the
 * whole window it would have been longer by as much as the window is.
 */
function stretchQueue(due: RequestRecord[], endMs: number, length: number): void {
  const size = Math.ceil(due.length / QUEUE_STRETCHES);
  const stretches = Array.from({ length: Math.floor(due.length / size) }, (_, i) =>
    due.slice(i * size, (i + 1) * size),
  );
  const leastMs = stretches.map((records) =>
    Math.min(...records.map((record) => ttftMs(record, endMs) ?? Infinity)),
  );
  // The shortest wait varies by a step or two with no queue at all.
  const noQueueMs = 3 * Math.min(...leastMs);
  stretches.forEach((records, i) => {
    const moreMs = Math.max(0, leastMs[i]! - noQueueMs) * (1 / length - 1);
    for (const record of records) {
      if (record.firstTokenMs === null || record.lastTokenMs === null) continue;
      record.firstTokenMs += moreMs;
      record.lastTokenMs += moreMs;
    }
  });
}

/** Ascending; requests with no such latency are left out. */
export function latencies({ due, endMs }: Played, kind: 'ttft_ms' | 'tpot_ms'): Float64Array {
  const values = new Float64Array(due.length);
  let count = 0;
  for (const record of due) {
    const value = kind === 'ttft_ms' ? ttftMs(record, endMs) : paceMs(record, endMs);
    if (value !== null) values[count++] = value;
  }
  return values.subarray(0, count).sort();
}

export interface Strain {
  /** How near the replay came to failing, which it does above 1. */
  strain: number;
  /** Most of that comes from waiting for first tokens, not from slow replies. */
  byWaiting: boolean;
  /** The share of the planned rate that was sent. Later turns that wait for slow replies fall out of the window. */
  sentShare: number;
}

/** Each request is as strained as its worst latency is near its limit, and the replay as the one at the pass rate. */
export function strainOf({ workload, records, due, endMs }: Played, slo: Slo): Strain {
  const strains = new Float64Array(due.length);
  const windowEndMs = workload.windowStartMs + workload.windowMs;
  let waitingLead = 0;
  due.forEach((record, i) => {
    const waiting = (ttftMs(record, endMs) ?? 0) / (ttftLimitMs(slo, record.plan.inputTokens) ?? Infinity);
    const slow = Math.max(
      slo.tpot_ms ? (paceMs(record, endMs) ?? 0) / slo.tpot_ms : 0,
      slo.e2e_ms ? (likelyTotalMs(record, endMs) ?? 0) / slo.e2e_ms : 0,
      slo.max_stall_ms ? (longestStallMs(record, endMs) ?? 0) / slo.max_stall_ms : 0,
    );
    const unanswered =
      record.error !== null ||
      (record.firstTokenMs === null && record.plan.dueMs <= windowEndMs && mustKeepUp(slo));
    strains[i] = unanswered ? Infinity : Math.max(waiting, slow);
    if (strains[i] > 1) waitingLead += unanswered || waiting > slow ? 1 : -1;
  });
  const strain = quantile(strains.sort(), slo.pass_rate);
  const planned = workload.requests.length - (records.length - due.length);
  const sentShare = (due.findLastIndex((record) => record.plan.dueMs <= windowEndMs) + 1) / planned;
  if (!mustKeepUp(slo)) return { strain, byWaiting: waitingLead > 0, sentShare };
  const queueing = measureQueueing(workload, records, endMs);
  const queue = Math.max(
    queueing.behind_share / MAX_BEHIND_SHARE,
    queueing.backlog_share / MAX_BACKLOG_SHARE,
  );
  return {
    strain: Math.max(strain, queue),
    byWaiting: waitingLead > 0 || (strain <= 1 && fallsBehind(queueing, slo)),
    sentShare,
  };
}
