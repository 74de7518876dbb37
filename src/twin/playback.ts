import type { EngineLoad } from '../study/probe.js';
import { significant, sum } from '../support/numbers.js';
import { Schedule } from '../workload/schedule.js';
import type { RequestRecord, Workload } from '../workload/types.js';
import type { RankTotals } from './rank.js';
import type { Listener, Sequence } from './sequence.js';
import { Simulator } from './simulator.js';
import { SplitSimulator } from './split.js';
import type { SimulatedEngine, SplitEngine } from './types.js';

/** Sends a workload to a simulated engine, and fills in its records as a real client would. */
export class Playback {
  readonly schedule: Schedule;
  private readonly front: Simulator<RequestRecord> | SplitSimulator<RequestRecord>;
  /** The engine that makes the tokens. */
  private readonly back: Simulator<RequestRecord>;
  private readonly kvTokens: number;
  private answering: Sequence<RequestRecord>[] = [];
  private readonly waitsForReplies: boolean;
  private nowMs = 0;

  constructor(
    engine: SimulatedEngine | SplitEngine,
    workload: Workload,
    private readonly followsStalls = false,
  ) {
    this.schedule = new Schedule(workload);
    this.waitsForReplies = !!workload.closedLoop || this.schedule.starts.length < workload.requests.length;
    const recorder: Listener<RequestRecord> = {
      firstToken: (sequence, atMs) => {
        const record = sequence.owner;
        record.firstTokenMs = record.lastTokenMs = atMs;
        record.outputTokens = 1;
        record.promptTokens = record.plan.inputTokens;
        record.cachedTokens = sequence.cachedTokens;
        this.answering.push(sequence);
      },
      finished: (sequence, atMs) => {
        const record = sequence.owner;
        this.noteTokens(sequence, sequence.madeTokens, atMs);
        record.finished = true;
        if (this.waitsForReplies) this.schedule.ended(record, atMs);
      },
    };
    if ('prefill' in engine) {
      const split = new SplitSimulator(engine, workload.blockTokens, recorder);
      [this.front, this.back] = [split, split.decode];
    } else {
      this.front = this.back = new Simulator(engine, workload.blockTokens, recorder);
    }
    this.kvTokens = ('prefill' in engine ? engine.decode : engine).settings.kvTokens;
  }

  advanceTo(nowMs: number): void {
    const { schedule, front } = this;
    do {
      // Where a reply's end makes another request due, time must not run past any event.
      this.nowMs = Math.min(nowMs, schedule.nextDueMs, this.waitsForReplies ? front.nextEventMs() : Infinity);
      front.advanceTo(this.nowMs);
      for (let record; (record = schedule.takeDue(this.nowMs));) this.send(record);
    } while (this.nowMs < nowMs);
  }

  /** Brings the records of open replies up to date, which the simulator does not do token by token. */
  recordProgress(): void {
    this.answering = this.answering.filter((sequence) => !sequence.owner.finished);
    for (const sequence of this.answering) {
      this.noteTokens(sequence, this.back.madeTokens(sequence), this.back.madeAtMs(sequence));
    }
  }

  load(): EngineLoad {
    const { back, nowMs } = this;
    for (const rank of back.ranks) rank.countTo(nowMs);
    const totals = back.ranks.map((rank) => rank.totals);
    const total = (name: keyof RankTotals): number => sum(totals.map((rank) => rank[name]));
    const meanSeconds = (ms: number): number | null =>
      total('started') > 0 ? significant(ms / total('started') / 1000) : null;
    const peakKvTokens = Math.max(
      ...totals.map((rank, i) => Math.max(rank.peakKvTokens, back.usedKvTokens(i))),
    );
    return {
      running_mean: significant(total('runningMs') / nowMs),
      running_peak: Math.max(...totals.map((rank) => rank.peakRunning)),
      waiting_mean: significant(total('waitingMs') / nowMs),
      kv_usage_peak: significant(peakKvTokens / Math.max(1, this.kvTokens)),
      preemptions: total('preemptions'),
      queue_s: meanSeconds(total('queueMs')),
      prefill_s: meanSeconds(total('prefillMs')),
    };
  }

  private noteTokens(sequence: Sequence<RequestRecord>, tokens: number, lastMs: number): void {
    const record = sequence.owner;
    record.outputTokens = tokens;
    record.lastTokenMs = lastMs;
    if (this.followsStalls && tokens > 1) {
      record.stall = { ms: this.back.longestGapMs(sequence, record.firstTokenMs!), endMs: lastMs };
    }
  }

  private send(record: RequestRecord): void {
    record.sentMs = this.nowMs;
    if (this.front.submit(record.plan, record)) return;
    record.finished = true;
    record.error = `HTTP 400: This model's maximum context length is ${this.front.maxContext} tokens`;
    this.schedule.ended(record, this.nowMs);
  }
}
