import { setImmediate as afterReads } from 'node:timers/promises';
import { Referee } from '../slo/referee.js';
import type { Slo, TraceSpec } from '../spec/schema.js';
import type { EarlyStop, Tally } from '../study/probe.js';
import type { ThreadContext } from '../system/thread.js';
import { Schedule } from '../workload/schedule.js';
import type { RequestRecord, Workload } from '../workload/types.js';
import { CompletionClient } from './client.js';
import { Outbox } from './outbox.js';
import type { ReplayProgress } from './progress.js';
import { BodyWriter } from './prompts.js';
import { StallLog } from './stalls.js';
import type { Target } from './target.js';

/** The loop wakes at least this often, to notice its own stalls. */
const TICK_MS = 20;
/** Writing bodies holds up sends and reads for no longer than this, plus one body. */
const PREPARE_MS = 1;
/** Timers are no finer than this. */
const TIMER_MS = 1;
const NEVER_NOTIFIED = new Int32Array(new SharedArrayBuffer(4));
const REFEREE_EVERY_MS = 50;
const REPORT_EVERY_MS = 1000;

/** Sends a workload on its schedule, until the referee ends the probe. */
export class Sender {
  readonly schedule: Schedule;
  readonly client: CompletionClient;
  private readonly outbox: Outbox;
  private readonly referee: Referee;
  private readonly stalls = new StallLog();
  private startMs = 0;
  private wokeMs = 0;
  private wake = () => {};

  constructor(
    target: Target,
    private readonly workload: Workload,
    slo: Slo,
    earlyStop: EarlyStop,
    conversationId: TraceSpec['conversation_id'],
  ) {
    const writer = new BodyWriter(target, workload.blockTokens, conversationId);
    this.schedule = new Schedule(workload);
    this.outbox = new Outbox(this.schedule, writer);
    // One step of an engine brings a read for every stream, and no timer fires until all are done.
    const onRead = (nowMs: number) => nowMs >= this.schedule.nextDueMs && this.sendDue();
    this.client = new CompletionClient(target, writer, () => this.now(), onRead);
    this.referee = new Referee(workload, this.schedule, slo, earlyStop, (atMs) => this.stalls.delayMs(atMs));
  }

  /** `wrapUp` means that the engine has died. */
  async run(context: ThreadContext<ReplayProgress>): Promise<Tally> {
    while (this.outbox.prepareOne(0));
    this.startMs = performance.now();
    try {
      const endMs = await this.sendUntilOver(context);
      this.client.close();
      return this.referee.tally(endMs, context.wrapUp.aborted || (await this.client.isServerGone()));
    } finally {
      this.client.close();
    }
  }

  private async sendUntilOver(context: ThreadContext<ReplayProgress>): Promise<number> {
    let refereeAtMs = 0;
    let reportAtMs = 0;
    for (;;) {
      this.sendDue();
      // Tokens that have arrived are read before anything is judged.
      await afterReads();
      const nowMs = this.now();
      this.noteWake(this.wokeMs, nowMs);
      if (this.client.fault) throw this.client.fault;
      if (context.wrapUp.aborted || this.client.refused) return nowMs;
      if (nowMs >= refereeAtMs) {
        if (this.referee.isOver(nowMs)) return nowMs;
        refereeAtMs = nowMs + REFEREE_EVERY_MS;
      }
      if (nowMs >= reportAtMs) {
        context.report(this.progress(nowMs));
        reportAtMs = nowMs + REPORT_EVERY_MS;
      }
      await this.prepareOrSleep();
    }
  }

  private sendDue(): void {
    this.outbox.collect(this.now());
    for (let next; this.client.hasRoom && (next = this.outbox.take());) {
      const { record, body } = next;
      this.client.send(record, body, () => this.onEnd(record));
    }
  }

  private onEnd(record: RequestRecord): void {
    const { nextDueMs } = this.schedule;
    this.schedule.ended(record, this.now());
    if (this.schedule.nextDueMs < nextDueMs) this.wake();
  }

  private async prepareOrSleep(): Promise<void> {
    const untilMs = Math.min(this.schedule.nextDueMs, this.now() + PREPARE_MS);
    while (this.now() < untilMs && this.outbox.prepareOne(this.now()));
    const sleepMs = Math.min(TICK_MS, this.schedule.nextDueMs - this.now());
    if (sleepMs <= 0 || this.now() >= untilMs) return;
    const plannedMs = this.now() + sleepMs;
    // The last fraction of a millisecond is waited out in place, which unlike spinning costs no CPU.
    if (sleepMs < TIMER_MS) Atomics.wait(NEVER_NOTIFIED, 0, 0, sleepMs);
    else await this.sleep(Math.floor(sleepMs));
    this.noteWake(plannedMs, this.now());
  }

  private sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  private noteWake(plannedMs: number, nowMs: number): void {
    this.stalls.noteWake(this.wokeMs, plannedMs, nowMs);
    this.wokeMs = nowMs;
  }

  private progress(nowMs: number): ReplayProgress {
    const leftMs = Math.max(0, this.workload.windowStartMs + this.workload.windowMs - nowMs);
    return {
      elapsed_s: Math.round(nowMs / 1000),
      left_s: Math.ceil(leftMs / 1000),
      ...this.referee.standing(nowMs),
    };
  }

  private now(): number {
    return performance.now() - this.startMs;
  }
}
