import type { Spec } from '../spec/schema.js';
import type { Probe } from '../study/probe.js';
import type { Study, WindowBounds, WindowFacts } from '../study/study.js';
import { clamp, minBy, significant } from '../support/numbers.js';
import { MAX_REQUESTS } from '../workload/size.js';

/** All that a load search needs to know of its study. */
export interface ProbeContext {
  spec: Spec;
  windows: WindowFacts[];
}

/** The loads that a search may probe. */
export interface LoadRange {
  bottom: number;
  top: number;
}

/** On fewer requests than this, one slow request decides the verdict. */
export const FEWEST_REQUESTS = 20;
/** Whole conversations are sampled, and a sample of very few may turn out empty. */
const FEWEST_CONVERSATIONS = 8;
/** What one replay is asked to hold, and to send in a second, unless the spec sets a top of its own. */
const MOST_REQUESTS = 200_000;
const HIGHEST_RATE = 2000;

export function contextOf({ spec, trace }: Study): ProbeContext {
  return { spec, windows: [...trace.windows, ...trace.held_out] };
}

export function factsOf({ windows }: ProbeContext, bounds: WindowBounds): WindowFacts {
  const facts = windows.find(
    (w) =>
      w.start_s === bounds.start_s &&
      w.duration_s === bounds.duration_s &&
      w.file?.path === bounds.file?.path,
  );
  if (!facts) throw new Error(`the study has no window of ${bounds.duration_s} s at ${bounds.start_s} s`);
  return facts;
}

/** Of concurrency if the spec searches that, else of `sampling_u`. */
export function searchedRange(spec: Spec, window: WindowFacts): LoadRange {
  const { concurrency } = spec.search;
  return concurrency ? { bottom: concurrency[0], top: concurrency[1] } : loadRange(spec, window);
}

/** Of `sampling_u`. */
export function loadRange(spec: Spec, window: WindowFacts): LoadRange {
  const carried = Math.min(MOST_REQUESTS, HIGHEST_RATE * window.replay_s) / window.requests;
  const [lowest, highest] = spec.search.sampling_u ?? [0, significant(carried)];
  // A little under the limit, as rounding may go up.
  const top = Math.min(highest, significant((0.999 * MAX_REQUESTS) / window.requests));
  const enough = Math.max(FEWEST_REQUESTS / window.requests, FEWEST_CONVERSATIONS / window.conversations);
  // Copies add no evidence, so a window that is small as a whole may still be probed as it is.
  return { bottom: clamp(significant(Math.min(1, enough)), lowest, top), top };
}

/**
 * The request rate for each unit of `sampling_u`, near this load. Whole conversations are sampled, so
 * earlier probes of the same sample know it better than the window's average does.
 */
export function ratePerLoad(window: WindowFacts, probes: Probe[], load: number): number {
  const distance = (probe: Probe): number => Math.abs(Math.log(probe.sampling_u / load));
  const near = probes.filter((probe) => probe.requests > 0 && distance(probe) < Math.log(1.5));
  const nearest = minBy(near, distance);
  return nearest ? nearest.request_rate / nearest.sampling_u : window.requests / window.replay_s;
}

/** The load that sends this many requests a second. */
export function loadForRate(window: WindowFacts, probes: Probe[], rate: number): number {
  return rate / ratePerLoad(window, probes, (rate * window.replay_s) / window.requests);
}
