import type { EngineLoad } from '../study/probe.js';
import { significant, sum } from '../support/numbers.js';
import type { RequestRecord, Workload } from '../workload/types.js';
import type { RankTotals } from './rank.js';
import type { Listener, Sequence } from './sequence.js';
import { Simulator } from './simulator.js';
import { SplitSimulator } from './split.js';
import type { SimulatedEngine, SplitEngine } from './types.js';

/** Sends a workload to a simulated engine, and fills in its records as a real client would. */
export class Playback {
  private readonly front: Simulator<RequestRecord> | SplitSimulator<RequestRecord>;
  /** The engine that makes the tokens. */
  private readonly back: Simulator<RequestRecord>;
  private readonly kvTokens: number;
  private answering: Sequence<RequestRecord>[] = [];
  private sent = 0;
  private nowMs = 0;

  constructor(
    engine: SimulatedEngine | SplitEngine,
    workload: Workload,
    private readonly records: RequestRecord[],
  ) {
    const recorder: Listener<RequestRecord> = {
      firstToken: (sequence, atMs) => {
        const record = sequence.owner;
        record.firstTokenMs = record.lastTokenMs = atMs;
        record.outputTokens = 1;
        record.promptTokens = record.plan.inputTokens;
        record.cachedTokens = sequence.cachedTokens;
        this.answering.push(sequence);
      },
      finished: ({ owner: record, madeTokens }, atMs) => {
        record.lastTokenMs = atMs;
        record.outputTokens = madeTokens;
        record.finished = true;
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
    for (let record; (record = this.records[this.sent]) && record.plan.dueMs <= nowMs; this.sent++) {
      this.send(record, record.plan.dueMs);
    }
    this.front.advanceTo(nowMs);
    this.nowMs = nowMs;
  }

  /** Brings the records of open replies up to date, which the simulator does not do token by token. */
  recordProgress(): void {
    this.answering = this.answering.filter((sequence) => !sequence.owner.finished);
    for (const sequence of this.answering) {
      sequence.owner.outputTokens = this.back.madeTokens(sequence);
      sequence.owner.lastTokenMs = this.back.madeAtMs(sequence);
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

  private send(record: RequestRecord, atMs: number): void {
    record.sentMs = atMs;
    this.front.advanceTo(atMs);
    if (this.front.submit(record.plan, record)) return;
    record.finished = true;
    record.error = `HTTP 400: This model's maximum context length is ${this.front.maxContext} tokens`;
  }
}
