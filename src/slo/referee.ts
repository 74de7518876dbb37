import type { Slo } from '../spec/schema.js';
import type { EarlyStop, Tally } from '../study/probe.js';
import { clamp } from '../support/numbers.js';
import { newRecord, Schedule } from '../workload/schedule.js';
import type { PlannedRequest, RequestRecord, Workload } from '../workload/types.js';
import { fallsBehind, MAX_BEHIND_SHARE, measureQueueing, mustKeepUp, type Queueing } from './keeping-up.js';
import { allowedMisses } from './limits.js';
import { type ClientDelay, RequestRules } from './request-rules.js';
import { clearFailMisses } from './statistics.js';
import { countOutcomes, summarizeLatency, summarizeReplies } from './tally.js';
import { countUnsent } from './unsent.js';

export { newRecord };

/** Open requests are looked over this often in a window, however often `isOver` is asked. */
const REVIEWS_PER_WINDOW = 500;
/** An unbounded drain ends all the same once the engine has been silent this long. */
const SILENCE_MS = 600_000;
/** A closed loop's request count is projected from its rate, once this share of the window has run. */
const PROJECT_FROM_SHARE = 0.25;

/** Records for a replay in which every request is sent at its recorded time. */
export function newRecords(workload: Workload): RequestRecord[] {
  return workload.requests.map(newRecord);
}

/** Decides when a probe is over and what it observed, in real or in virtual time. The caller fills in the records. */
export class Referee {
  private readonly rules: RequestRules;
  private readonly schedule: Schedule | null;
  private readonly records: RequestRecord[];
  private readonly planned: number;
  /** Turns due after this are not judged. A fixed load has no such time: it runs to its end. */
  private readonly cutoffMs: number;

  /** The judged requests that are due. The first of `records` that is not, and the first of these that is open. */
  private readonly judged: RequestRecord[] = [];
  private firstAhead = 0;
  private firstOpen = 0;
  private undecided: RequestRecord[] = [];
  private sureMisses = 0;
  private clearFail = { requests: 0, misses: 0 };
  private nextReviewMs = 0;
  private lost = false;
  private heardMs = 0;
  /** What `standing` has counted for good, so that its cost does not grow with the length of the probe. */
  private readonly settled = { seen: 0, passed: 0, missed: 0, open: [] as RequestRecord[] };

  constructor(
    private readonly workload: Workload,
    source: Schedule | RequestRecord[],
    private readonly slo: Slo,
    private readonly earlyStop: EarlyStop,
    clientDelayMs: ClientDelay = () => 0,
  ) {
    this.rules = new RequestRules(workload, slo, clientDelayMs);
    this.schedule = source instanceof Schedule ? source : null;
    this.records = source instanceof Schedule ? source.records : source;
    this.planned = workload.requests.reduce((count, plan) => count + Number(plan.judged), 0);
    this.cutoffMs = earlyStop === 'never' ? Infinity : this.rules.drainEndMs;
  }

  isOver(nowMs: number): boolean {
    this.admit(nowMs);
    if (this.earlyStop !== 'never' && !this.lost && nowMs >= this.nextReviewMs) {
      this.nextReviewMs = nowMs + this.workload.windowMs / REVIEWS_PER_WINDOW;
      this.review(nowMs);
      this.lost = this.hasEnoughMisses(nowMs) || this.hasFallenBehind(nowMs);
    }
    return this.lost || this.isDrained(nowMs);
  }

  /** How the judged requests stand so far. */
  standing(nowMs: number): { requests: number; sent: number; passed: number; missed: number } {
    this.admit(nowMs);
    const { settled, rules } = this;
    const fresh = settled.open.concat(this.judged.slice(settled.seen));
    const finished = fresh.filter((record) => record.finished);
    const done = countOutcomes(finished, rules, nowMs, false);
    settled.seen = this.judged.length;
    settled.passed += done.passed;
    settled.missed += done.missed;
    settled.open = fresh.filter((record) => !record.finished);
    const missed = settled.missed + countOutcomes(settled.open, rules, nowMs, false).missed;
    return { requests: this.expected(nowMs), sent: this.judged.length, passed: settled.passed, missed };
  }

  tally(nowMs: number, engineDied = false): Tally {
    this.admit(nowMs);
    const complete = !engineDied && this.isDrained(nowMs);
    const { excusedMisses, ...outcomes } = countOutcomes(this.judged, this.rules, nowMs, complete);
    const { unsent, ...counts } = complete ? this.finalCounts() : this.expectedCounts(nowMs);
    const queueing = measureQueueing(this.workload, this.records, nowMs);
    const excusedBehind =
      fallsBehind(queueing, this.slo) && !fallsBehind(this.engineQueueing(nowMs), this.slo);
    // Turns are unsent behind missed ones, so they are the client's doing if all of those are.
    const excusedUnsent = excusedMisses > 0 && excusedMisses === outcomes.missed ? unsent : 0;
    return {
      ...counts,
      ...outcomes,
      ...(unsent > 0 && { missed: outcomes.missed + unsent, misses: { ...outcomes.misses, unsent } }),
      ended: engineDied ? 'engine_died' : complete ? 'complete' : 'stopped_early',
      elapsed_s: Math.round(nowMs) / 1000,
      ...summarizeLatency(this.judged, this.slo, nowMs),
      ...queueing,
      excused: { misses: excusedMisses + excusedUnsent, behind: excusedBehind },
      ...summarizeReplies(this.judged),
    };
  }

  private admit(nowMs: number): void {
    for (let next; (next = this.records[this.firstAhead]) && next.plan.dueMs <= nowMs; this.firstAhead++) {
      if (!next.plan.judged || next.plan.dueMs > this.cutoffMs) continue;
      this.judged.push(next);
      if (this.earlyStop !== 'never') this.undecided.push(next);
    }
  }

  /** Only what became due within the window counts towards the rate. */
  private finalCounts(): Counts {
    const { schedule, workload, judged, cutoffMs } = this;
    const endMs = Math.min(this.rules.windowEndMs, schedule?.fullAtMs ?? Infinity);
    const inTime = judged.findLastIndex((record) => record.plan.dueMs <= endMs) + 1;
    const lengthMs = endMs < this.rules.windowEndMs ? endMs - workload.windowStartMs : workload.windowMs;
    const request_rate = inTime === 0 ? 0 : inTime / (lengthMs / 1000);
    if (!schedule || workload.closedLoop) return { requests: judged.length, request_rate, unsent: 0 };

    const judgedRecordOf = (plan: PlannedRequest): RequestRecord | undefined => {
      const record = schedule.recordOf(plan);
      return record && record.plan.dueMs <= cutoffMs ? record : undefined;
    };
    const unsent = countUnsent(workload, judgedRecordOf, this.slo, cutoffMs === Infinity ? Infinity : endMs);
    const requests = judged.length + unsent;
    return {
      requests,
      ...(requests < this.planned && { deferred: this.planned - requests }),
      request_rate,
      unsent,
    };
  }

  private expectedCounts(nowMs: number): Counts {
    const requests = this.expected(nowMs);
    return { requests, request_rate: requests / (this.workload.windowMs / 1000), unsent: 0 };
  }

  /** How many requests the whole window holds. */
  private expected(nowMs: number): number {
    if (!this.workload.closedLoop) return this.planned;
    return Math.ceil(this.judged.length / clamp(this.shareRun(nowMs), 1 / REVIEWS_PER_WINDOW, 1));
  }

  private shareRun(nowMs: number): number {
    return (nowMs - this.workload.windowStartMs) / this.workload.windowMs;
  }

  private isDrained(nowMs: number): boolean {
    if (this.hasMoreComing(nowMs)) return false;
    const { judged, rules } = this;
    while (judged[this.firstOpen]?.finished) this.firstOpen++;
    if (this.firstOpen === judged.length) return true;
    if (nowMs < rules.drainEndMs || this.owesTurns()) return this.hasGoneSilent(nowMs);
    return !judged.some((record) => rules.needsLonger(record, nowMs));
  }

  private hasMoreComing(nowMs: number): boolean {
    const { schedule } = this;
    if (!schedule) return this.judged.length < this.planned;
    if (this.workload.closedLoop) return nowMs < Math.min(this.rules.windowEndMs, schedule.fullAtMs);
    return schedule.nextDueMs < Infinity && schedule.nextDueMs <= this.cutoffMs;
  }

  /** A load that runs to its end has turns that wait for open replies. */
  private owesTurns(): boolean {
    return this.cutoffMs === Infinity && !this.workload.closedLoop && this.judged.length < this.planned;
  }

  private hasGoneSilent(nowMs: number): boolean {
    const lastDueMs = Math.max(this.rules.windowEndMs, this.judged.at(-1)!.plan.dueMs);
    if (nowMs - SILENCE_MS < Math.max(lastDueMs, this.heardMs)) return false;
    const heard = this.workload.closedLoop ? this.judged : this.records;
    this.heardMs = heard.reduce((latest, record) => Math.max(latest, record.lastTokenMs ?? 0), 0);
    return nowMs - SILENCE_MS >= this.heardMs;
  }

  /** Only misses that the client cannot explain may stop a probe, or stopping would make it void. */
  private review(nowMs: number): void {
    this.undecided = this.undecided.filter((record) => {
      if (!this.rules.hasSurelyMissed(record, nowMs, false)) return !record.finished;
      this.sureMisses++;
      return false;
    });
  }

  private hasEnoughMisses(nowMs: number): boolean {
    if (this.workload.closedLoop && this.shareRun(nowMs) < PROJECT_FROM_SHARE) return false;
    const requests = this.expected(nowMs);
    if (this.sureMisses <= allowedMisses(this.slo, requests)) return false;
    if (this.earlyStop === 'hopeless') return true;
    if (this.clearFail.requests !== requests) {
      this.clearFail = { requests, misses: clearFailMisses(this.slo, requests) };
    }
    const mayStillMiss = this.undecided.length + requests - this.judged.length;
    return this.sureMisses >= this.clearFail.misses || this.sureMisses + mayStillMiss < this.clearFail.misses;
  }

  private hasFallenBehind(nowMs: number): boolean {
    if (!mustKeepUp(this.slo) || this.shareRun(nowMs) < MAX_BEHIND_SHARE) return false;
    return this.engineQueueing(nowMs).behind_share >= MAX_BEHIND_SHARE;
  }

  private engineQueueing(nowMs: number): Queueing {
    return measureQueueing(this.workload, this.records, nowMs, (r) => this.rules.excusedWaitMs(r, nowMs));
  }
}

type Counts = Pick<Tally, 'requests' | 'deferred' | 'request_rate'> & { unsent: number };
