import type { Pace } from '../study/probe.js';
import { planWorkload, type ReplaySettings } from '../workload/plan.js';
import type { TraceWindow, Workload } from '../workload/types.js';
import { Memo } from './memo.js';
import { type TrafficSketch, windowOf } from './sketch.js';

/** A probe of more requests is replayed over a shorter window, at the same rate. */
const MOST_REPLAYED = 4000;

export interface Load {
  samplingU: number;
  seed: number;
  pace: Pace | null;
}

/** What the twin replays in place of a probe. */
export interface Replay {
  workload: Workload;
  /** Its share of the window's duration. */
  length: number;
  /** It holds the very requests that the probe sends. */
  exact: boolean;
}

const windows = new Memo<TraceWindow>(12);
const replays = new Memo<Replay>(100);

export function replayOf(sketch: TrafficSketch, settings: ReplaySettings, load: Load): Replay {
  const { request_mode, time_scale, length_scale } = settings;
  return replays.get(sketch, JSON.stringify([request_mode, time_scale, length_scale, load]), () => {
    // Powers of two, so that nearby loads are samples of one window.
    const length = Math.min(
      1,
      2 ** Math.floor(Math.log2(MOST_REPLAYED / (load.samplingU * sketch.requests))),
    );
    const exact = length === 1 && !sketch.arrivals;
    const density = exact ? 1 : Math.min(1, 2 ** Math.ceil(Math.log2(load.samplingU)));
    const window = windows.get(sketch, `${density} ${length}`, () => windowOf(sketch, density, length));
    const workload = planWorkload(window, { ...settings, ...load, samplingU: load.samplingU / density });
    return { workload, length, exact };
  });
}
