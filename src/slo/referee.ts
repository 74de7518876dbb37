import type { Slo } from '../spec/schema.js';
import type { EarlyStop, Tally } from '../study/probe.js';
import type { PlannedRequest, RequestRecord, Workload } from '../workload/types.js';
import { fallsBehind, MAX_BEHIND_SHARE, measureQueueing, mustKeepUp, type Queueing } from './keeping-up.js';
import { allowedMisses, hasLimits } from './limits.js';
import { type ClientDelay, RequestRules } from './request-rules.js';
import { clearFailMisses } from './statistics.js';
import { countOutcomes, summarizeLatency, summarizeReplies } from './tally.js';

/** Open requests are looked over this often in a window, however often `isOver` is asked. */
const REVIEWS_PER_WINDOW = 500;
/** An unbounded drain ends all the same once the engine has been silent this long. */
const SILENCE_MS = 600_000;

export function newRecord(plan: PlannedRequest): RequestRecord {
  return {
    plan,
    sentMs: null,
    firstTokenMs: null,
    lastTokenMs: null,
    outputTokens: 0,
    promptTokens: null,
    cachedTokens: null,
    finished: false,
    error: null,
  };
}

export function newRecords(workload: Workload): RequestRecord[] {
  return workload.requests.map(newRecord);
}

/** Decides when a probe is over and what it observed, in real or in virtual time. The caller fills in the records. */
export class Referee {
  private readonly rules: RequestRules;
  private readonly judged: RequestRecord[];
  private readonly allowance: number;
  private readonly missesToStop: number;

  /** The first of `judged` that has not finished, and the first that was not due at the last review. */
  private firstOpen = 0;
  private firstAhead = 0;
  private undecided: RequestRecord[] = [];
  private sureMisses = 0;
  private nextReviewMs = 0;
  private lost = false;

  constructor(
    private readonly workload: Workload,
    private readonly records: RequestRecord[],
    private readonly slo: Slo,
    private readonly earlyStop: EarlyStop,
    clientDelayMs: ClientDelay = () => 0,
  ) {
    this.rules = new RequestRules(workload, slo, clientDelayMs);
    this.judged = records.filter((record) => record.plan.judged);
    this.allowance = allowedMisses(slo, this.judged.length);
    this.missesToStop =
      earlyStop === 'clear_fail' ? clearFailMisses(slo, this.judged.length) : this.allowance + 1;
  }

  isOver(nowMs: number): boolean {
    if (this.earlyStop !== 'never' && !this.lost && nowMs >= this.nextReviewMs) {
      this.nextReviewMs = nowMs + this.workload.windowMs / REVIEWS_PER_WINDOW;
      this.review(nowMs);
      this.lost = this.hasEnoughMisses() || this.hasFallenBehind(nowMs);
    }
    return this.lost || this.isDrained(nowMs);
  }

  /** How the judged requests stand so far. */
  standing(nowMs: number): { requests: number; sent: number; passed: number; missed: number } {
    const sent = this.judged.filter((record) => record.sentMs !== null);
    const { passed, missed } = countOutcomes(sent, this.rules, nowMs, false);
    return { requests: this.judged.length, sent: sent.length, passed, missed };
  }

  tally(nowMs: number, engineDied = false): Tally {
    const complete = !engineDied && this.isDrained(nowMs);
    const due = this.judged.filter((record) => record.plan.dueMs <= nowMs);
    const { excusedMisses, ...outcomes } = countOutcomes(due, this.rules, nowMs, complete);
    const queueing = measureQueueing(this.workload, this.records, nowMs);
    const excusedBehind =
      fallsBehind(queueing, this.slo) && !fallsBehind(this.engineQueueing(nowMs), this.slo);
    return {
      requests: this.judged.length,
      ...outcomes,
      request_rate: this.judged.length / (this.workload.windowMs / 1000),
      ended: engineDied ? 'engine_died' : complete ? 'complete' : 'stopped_early',
      elapsed_s: Math.round(nowMs) / 1000,
      ...summarizeLatency(due, this.slo, nowMs),
      ...queueing,
      excused: { misses: excusedMisses, behind: excusedBehind },
      ...summarizeReplies(due),
    };
  }

  private isDrained(nowMs: number): boolean {
    while (this.judged[this.firstOpen]?.finished) this.firstOpen++;
    if (this.firstOpen === this.judged.length) return true;
    if (!hasLimits(this.slo)) return this.hasGoneSilent(nowMs);
    if (nowMs < this.rules.drainEndMs) return false;
    return !this.judged.some((record) => this.rules.needsLonger(record, nowMs));
  }

  private hasGoneSilent(nowMs: number): boolean {
    const sinceMs = nowMs - SILENCE_MS;
    return sinceMs >= this.rules.windowEndMs && this.records.every((r) => (r.lastTokenMs ?? 0) <= sinceMs);
  }

  /** Only misses that the client cannot explain may stop a probe, or stopping would make it void. */
  private review(nowMs: number): void {
    for (let next; (next = this.judged[this.firstAhead]) && next.plan.dueMs <= nowMs; this.firstAhead++) {
      this.undecided.push(next);
    }
    this.undecided = this.undecided.filter((record) => {
      if (!this.rules.hasSurelyMissed(record, nowMs, false)) return !record.finished;
      this.sureMisses++;
      return false;
    });
  }

  private hasEnoughMisses(): boolean {
    if (this.sureMisses <= this.allowance) return false;
    const mayStillMiss = this.undecided.length + this.judged.length - this.firstAhead;
    return this.sureMisses >= this.missesToStop || this.sureMisses + mayStillMiss < this.missesToStop;
  }

  private hasFallenBehind(nowMs: number): boolean {
    const { windowStartMs, windowMs } = this.workload;
    if (!mustKeepUp(this.slo) || nowMs < windowStartMs + MAX_BEHIND_SHARE * windowMs) return false;
    return this.engineQueueing(nowMs).behind_share >= MAX_BEHIND_SHARE;
  }

  private engineQueueing(nowMs: number): Queueing {
    return measureQueueing(this.workload, this.records, nowMs, (r) => this.rules.excusedWaitMs(r, nowMs));
  }
}
