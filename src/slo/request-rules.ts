import type { Slo } from '../spec/schema.js';
import type { Misses } from '../study/probe.js';
import { clamp } from '../support/numbers.js';
import type { RequestRecord, Workload } from '../workload/types.js';
import { hasLimits, ttftLimitMs } from './limits.js';

/** The drain is this share of the window, within these bounds. */
const DRAIN = { share: 0.1, minMs: 5000, maxMs: 30_000 };
/** A reply is watched at least this long before it is judged on its pace. */
const PACE_SAMPLE_MS = 2000;
/** Silence up to this long may be an engine gathering tokens for its next event, so it does not slow the pace. */
const EVENT_GAP_MS = 1000;
/** Lateness below this is the precision of the measurement, and excuses nothing. */
export const CLIENT_NOISE_MS = 10;
/** Limits are inclusive, also after binary rounding. */
const ROUNDING_MS = 1e-6;

/** How much the client's own stalls may have delayed what it saw at a time. */
export type ClientDelay = (atMs: number) => number;

export type MissKind = keyof Misses;

/** Judges the single requests of one probe. */
export class RequestRules {
  readonly windowEndMs: number;
  /** With no limits there is nothing to judge a cut reply by, so the drain has no bound. */
  readonly drainEndMs: number;
  readonly drainMs: number;

  constructor(
    workload: Workload,
    private readonly slo: Slo,
    private readonly clientDelayMs: ClientDelay,
  ) {
    this.windowEndMs = workload.windowStartMs + workload.windowMs;
    this.drainMs = hasLimits(slo)
      ? clamp(DRAIN.share * workload.windowMs, DRAIN.minMs, DRAIN.maxMs)
      : Infinity;
    this.drainEndMs = this.windowEndMs + this.drainMs;
  }

  /** The ways in which a request has already missed, whatever follows. `cut`: the drain ends here. */
  misses(record: RequestRecord, nowMs: number, cut: boolean): MissKind[] {
    return this.missesBeyond(record, nowMs, cut, 0, 0, 0);
  }

  /** Whether it has missed by more than the client's lateness could explain. */
  hasSurelyMissed(record: RequestRecord, nowMs: number, cut: boolean): boolean {
    if (this.misses(record, nowMs, cut).length === 0) return false;
    const endMs = record.finished ? (record.lastTokenMs ?? nowMs) : nowMs;
    const excusedWaitMs = this.excusedWaitMs(record, nowMs);
    const excusedStallMs = record.stall ? this.clientDelayMs(record.stall.endMs) : 0;
    return (
      this.missesBeyond(record, nowMs, cut, excusedWaitMs, this.clientDelayMs(endMs), excusedStallMs).length >
      0
    );
  }

  /** How much of the wait for the first token may be the client's doing, by sending or by reading late. */
  excusedWaitMs(record: RequestRecord, nowMs: number): number {
    const lateMs = sendLagMs(record, nowMs) + this.clientDelayMs(record.firstTokenMs ?? nowMs);
    return lateMs < CLIENT_NOISE_MS ? 0 : lateMs;
  }

  /** Whether a request that is still open when the drain ends needs a little longer to be judged fairly. */
  needsLonger(record: RequestRecord, nowMs: number): boolean {
    if (record.finished || this.hasSurelyMissed(record, nowMs, false)) return false;
    if (record.firstTokenMs === null) return true;
    return (
      (this.slo.tpot_ms ?? this.slo.e2e_ms) !== undefined && nowMs < record.firstTokenMs + PACE_SAMPLE_MS
    );
  }

  private missesBeyond(
    record: RequestRecord,
    nowMs: number,
    cut: boolean,
    excusedWaitMs: number,
    excusedDecodeMs: number,
    excusedStallMs: number,
  ): MissKind[] {
    const kinds: MissKind[] = [];
    if (record.error !== null) kinds.push('error');
    else if (record.finished && !hasPlannedLength(record)) kinds.push('short');

    const waitedMs = (ttftMs(record, nowMs) ?? 0) - excusedWaitMs;
    const ttftLimit = ttftLimitMs(this.slo, inputTokensOf(record));
    if (ttftLimit !== null && waitedMs > ttftLimit + ROUNDING_MS) kinds.push('ttft');

    const tpot = (cut ? paceMs : leastTpotMs)(record, nowMs, excusedDecodeMs) ?? 0;
    if (tpot > (this.slo.tpot_ms ?? Infinity) + ROUNDING_MS) kinds.push('tpot');

    const { e2e_ms, max_stall_ms } = this.slo;
    if (e2e_ms !== undefined) {
      const totalMs = (cut ? likelyTotalMs : leastTotalMs)(record, nowMs) ?? 0;
      if (totalMs - excusedWaitMs - excusedDecodeMs > e2e_ms + ROUNDING_MS) kinds.push('e2e');
    }
    if (max_stall_ms !== undefined) {
      const stallMs = longestStallMs(record, nowMs - excusedDecodeMs, excusedStallMs) ?? 0;
      if (stallMs > max_stall_ms + ROUNDING_MS) kinds.push('stall');
    }

    // A later turn may become due after the window, and then has a drain's length of its own.
    const neverStarted =
      (ttftLimit ?? e2e_ms) === undefined &&
      waitedMs >= Math.max(this.drainEndMs - record.plan.dueMs, this.drainMs);
    if (kinds.length === 0 && (neverStarted || (cut && this.isStuck(record, nowMs - excusedDecodeMs)))) {
      kinds.push('timeout');
    }
    return kinds;
  }

  /** An open request has no pace to be judged on if it was silent throughout the drain, or if nothing bounds that. */
  private isStuck(record: RequestRecord, nowMs: number): boolean {
    if (record.finished) return false;
    if (!hasLimits(this.slo) || record.lastTokenMs === null) return true;
    return nowMs - record.lastTokenMs >= this.drainMs;
  }
}

export function sendLagMs(record: RequestRecord, nowMs: number): number {
  return (record.sentMs ?? nowMs) - record.plan.dueMs;
}

/** From the scheduled time. A lower bound while the request waits; null if it ended with no token. */
export function ttftMs(record: RequestRecord, nowMs: number): number | null {
  if (record.firstTokenMs === null && record.finished) return null;
  return (record.firstTokenMs ?? nowMs) - record.plan.dueMs;
}

/** The TPOT of a reply that has ended, or else its pace so far. Null until there is a gap to measure. */
export function paceMs(record: RequestRecord, nowMs: number, excusedMs = 0): number | null {
  const { firstTokenMs, lastTokenMs, outputTokens } = record;
  if (firstTokenMs === null || lastTokenMs === null) return null;
  if (!isDecoding(record)) {
    return outputTokens > 1 ? (lastTokenMs - excusedMs - firstTokenMs) / (outputTokens - 1) : null;
  }
  const decodeMs = Math.max(lastTokenMs, nowMs - EVENT_GAP_MS) - firstTokenMs;
  if (decodeMs <= 0) return null;
  const soFar = (decodeMs - excusedMs) / Math.max(1, outputTokens - 1);
  return Math.max(soFar, leastTpotMs(record, nowMs, excusedMs) ?? 0);
}

/** The TPOT that a reply would have if all its remaining tokens came now. */
function leastTpotMs(record: RequestRecord, nowMs: number, excusedMs: number): number | null {
  if (record.firstTokenMs === null || !isDecoding(record)) return paceMs(record, nowMs, excusedMs);
  return (nowMs - excusedMs - record.firstTokenMs) / (record.plan.outputTokens - 1);
}

/** From the scheduled time to the last token. A lower bound while it runs; null if it ended with no token. */
function leastTotalMs(record: RequestRecord, nowMs: number): number | null {
  const endMs =
    record.finished || record.outputTokens >= record.plan.outputTokens ? record.lastTokenMs : nowMs;
  return endMs === null ? null : endMs - record.plan.dueMs;
}

/** As `leastTotalMs`, but a reply that still runs is taken to keep its pace. */
export function likelyTotalMs(record: RequestRecord, nowMs: number): number | null {
  const leastMs = leastTotalMs(record, nowMs);
  if (leastMs === null || !isDecoding(record)) return leastMs;
  const decodeMs = (record.plan.outputTokens - 1) * (paceMs(record, nowMs) ?? 0);
  return Math.max(leastMs, ttftMs(record, nowMs)! + decodeMs);
}

/** The longest gap between two tokens, the present silence included. Null where gaps are not followed. */
export function longestStallMs(record: RequestRecord, nowMs: number, excusedMs = 0): number | null {
  if (!record.stall) return null;
  return Math.max(record.stall.ms - excusedMs, isDecoding(record) ? nowMs - record.lastTokenMs! : 0);
}

/** The length of real text is only an estimate until the server has counted it. */
export function inputTokensOf({ plan, promptTokens }: RequestRecord): number {
  return plan.text ? (promptTokens ?? plan.inputTokens) : plan.inputTokens;
}

function isDecoding({ finished, outputTokens, plan }: RequestRecord): boolean {
  return !finished && plan.outputTokens > 1 && outputTokens < plan.outputTokens;
}

/** A prompt may grow by a start token, but must not be truncated. */
export function hasPlannedLength({ plan, outputTokens, promptTokens }: RequestRecord): boolean {
  return (
    outputTokens === plan.outputTokens &&
    (plan.text !== undefined || (promptTokens ?? Infinity) >= plan.inputTokens)
  );
}
