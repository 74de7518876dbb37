import { newRecords, Referee } from '../slo/referee.js';
import type { Slo } from '../spec/schema.js';
import type { EarlyStop, EngineLoad, Tally } from '../study/probe.js';
import { significant, sum } from '../support/numbers.js';
import type { RequestRecord, Workload } from '../workload/types.js';
import type { Listener, Sequence } from './sequence.js';
import { Simulator } from './simulator.js';
import type { SimulatedEngine } from './types.js';

/** Asking the referee costs more than simulating, so a long window is looked at no more often than this. */
const CHECKS_PER_WINDOW = 200;
const MIN_CHECK_MS = 100;
/** Until its tally, the referee needs the progress of open replies only to know that the engine is not silent. */
const PROGRESS_MS = 120_000;

export interface SimulatedProbe {
  tally: Tally;
  engine: EngineLoad;
  /** One for each of the workload's requests. */
  records: RequestRecord[];
}

const RECORDER: Listener<RequestRecord> = {
  firstToken({ owner: record, cachedTokens }, atMs) {
    record.firstTokenMs = record.lastTokenMs = atMs;
    record.outputTokens = 1;
    record.promptTokens = record.plan.inputTokens;
    record.cachedTokens = cachedTokens;
  },
  finished({ owner: record, madeTokens }, atMs) {
    record.lastTokenMs = atMs;
    record.outputTokens = madeTokens;
    record.finished = true;
  },
};

/** One probe in virtual time, stopped and judged by the same referee as a real one. */
export function simulateProbe(
  engine: SimulatedEngine,
  workload: Workload,
  slo: Slo,
  earlyStop: EarlyStop,
): SimulatedProbe {
  const records = newRecords(workload);
  const referee = new Referee(workload, records, slo, earlyStop);
  const simulator = new Simulator(engine, workload.blockTokens, RECORDER);
  const sequences: Sequence<RequestRecord>[] = [];
  const checkMs = Math.max(MIN_CHECK_MS, workload.windowMs / CHECKS_PER_WINDOW);
  let nowMs = 0;
  let progressMs = 0;
  let sent = 0;
  do {
    nowMs += checkMs;
    for (let record; (record = records[sent]) && record.plan.dueMs <= nowMs; sent++) {
      const sequence = send(simulator, record);
      if (sequence) sequences.push(sequence);
    }
    simulator.advanceTo(nowMs);
    if (nowMs >= progressMs + PROGRESS_MS) {
      recordProgress(simulator, sequences);
      progressMs = nowMs;
    }
  } while (!referee.isOver(nowMs));
  recordProgress(simulator, sequences);
  return { tally: referee.tally(nowMs), engine: loadOf(simulator, engine, nowMs), records };
}

function send(simulator: Simulator<RequestRecord>, record: RequestRecord): Sequence<RequestRecord> | null {
  record.sentMs = record.plan.dueMs;
  simulator.advanceTo(record.sentMs);
  const sequence = simulator.submit(record.plan, record);
  if (!sequence) {
    record.finished = true;
    record.error = `HTTP 400: This model's maximum context length is ${simulator.maxContext} tokens`;
  }
  return sequence;
}

function recordProgress(simulator: Simulator<RequestRecord>, sequences: Sequence<RequestRecord>[]): void {
  for (const sequence of sequences) {
    const record = sequence.owner;
    if (record.finished || record.firstTokenMs === null) continue;
    record.outputTokens = simulator.madeTokens(sequence);
    record.lastTokenMs = simulator.madeAtMs(sequence);
  }
}

function loadOf(simulator: Simulator<RequestRecord>, engine: SimulatedEngine, nowMs: number): EngineLoad {
  for (const rank of simulator.ranks) rank.countTo(nowMs);
  const totals = simulator.ranks.map((rank) => rank.totals);
  const total = (name: keyof (typeof totals)[number]): number => sum(totals.map((rank) => rank[name]));
  const meanSeconds = (ms: number): number | null =>
    total('started') > 0 ? significant(ms / total('started') / 1000) : null;
  const peakKvTokens = Math.max(
    ...totals.map((rank, i) => Math.max(rank.peakKvTokens, simulator.usedKvTokens(i))),
  );
  return {
    running_mean: significant(total('runningMs') / nowMs),
    running_peak: Math.max(...totals.map((rank) => rank.peakRunning)),
    waiting_mean: significant(total('waitingMs') / nowMs),
    kv_usage_peak: significant(peakKvTokens / Math.max(1, engine.settings.kvTokens)),
    preemptions: total('preemptions'),
    queue_s: meanSeconds(total('queueMs')),
    prefill_s: meanSeconds(total('prefillMs')),
  };
}
