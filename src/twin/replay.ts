import { Referee } from '../slo/referee.js';
import type { Slo } from '../spec/schema.js';
import type { EarlyStop, EngineLoad, Tally } from '../study/probe.js';
import type { RequestRecord, Workload } from '../workload/types.js';
import { Playback } from './playback.js';
import type { SimulatedEngine, SplitEngine } from './types.js';

/** Asking the referee costs more than simulating, so a long window is looked at no more often than this. */
const CHECKS_PER_WINDOW = 200;
const MIN_CHECK_MS = 100;
/** Until its tally, the referee needs the progress of open replies only to know that the engine is not silent,
 * or to judge stalls. */
const PROGRESS_MS = 120_000;

export interface SimulatedProbe {
  tally: Tally;
  /** Of a split deployment: the decode engine's. */
  engine: EngineLoad;
  /** One for each request that was sent. */
  records: RequestRecord[];
}

/** One probe in virtual time, stopped and judged by the same referee as a real one. */
export function simulateProbe(
  engine: SimulatedEngine | SplitEngine,
  workload: Workload,
  slo: Slo,
  earlyStop: EarlyStop,
): SimulatedProbe {
  const followsStalls = slo.max_stall_ms !== undefined;
  const playback = new Playback(engine, workload, followsStalls);
  const referee = new Referee(workload, playback.schedule, slo, earlyStop);
  const checkMs = Math.max(MIN_CHECK_MS, workload.windowMs / CHECKS_PER_WINDOW);
  let nowMs = 0;
  let progressMs = 0;
  do {
    playback.advanceTo((nowMs += checkMs));
    if (followsStalls || nowMs >= progressMs + PROGRESS_MS) {
      playback.recordProgress();
      progressMs = nowMs;
    }
  } while (!referee.isOver(nowMs));
  playback.recordProgress();
  return { tally: referee.tally(nowMs), engine: playback.load(), records: playback.schedule.records };
}
