import type { TraceSpec } from '../spec/schema.js';
import type { WindowBounds, WindowFacts } from '../study/study.js';
import { InputError } from '../support/errors.js';
import { windowFacts } from '../workload/facts.js';
import type { ReplaySettings } from '../workload/settings.js';
import { chooseWindow, coveredS, heldOutWindows, seconds, spanS } from './bounds.js';
import { openTrace, type Trace } from './open.js';
import type { Survey } from './survey.js';
import { windowOf } from './window.js';

export interface TraceDescription {
  /** Of the file's bytes. */
  sha256: string;
  format: string;
  /** The spec's window. */
  windows: WindowFacts[];
  /** Up to three others of that length, which overlap neither it nor each other. */
  held_out: WindowFacts[];
  notes: string[];
}

/** Checks a whole trace and the spec's window of it. Throws an InputError that lists the problems. */
export async function describeTrace(spec: TraceSpec): Promise<TraceDescription> {
  return describeOpened(await openTrace(spec.path), spec);
}

export async function describeOpened(trace: Trace, spec: Omit<TraceSpec, 'path'>): Promise<TraceDescription> {
  const { survey } = trace;
  const { bounds, notes } = chooseWindow(survey, spec.window);
  return {
    sha256: survey.sha256,
    format: trace.layout.format.name,
    windows: [windowFacts(await windowOf(trace, bounds), bounds, spec)],
    held_out: await usableWindows(trace, heldOutWindows(survey, bounds), spec),
    notes: [...notesOn(survey), ...notes],
  };
}

/** Describes windows that nobody asked for by name, so one that is empty or too large is only left out. */
export async function usableWindows(
  trace: Trace,
  candidates: WindowBounds[],
  settings: ReplaySettings,
): Promise<WindowFacts[]> {
  const usable: WindowFacts[] = [];
  for (const bounds of candidates) {
    try {
      usable.push(windowFacts(await windowOf(trace, bounds), bounds, settings));
    } catch (error) {
      if (!(error instanceof InputError && error.problems[0]?.key === 'trace.window')) throw error;
    }
  }
  return usable;
}

function notesOn(survey: Survey): string[] {
  const { skipped, tick_s } = survey;
  return [
    skipped > 0 && `Skipped ${skipped} ${skipped === 1 ? 'row' : 'rows'} with no input or no output tokens.`,
    tick_s > 0 &&
      `Arrival times are coarse (ticks of ${seconds(tick_s)}), so each request is spread over its tick.`,
    spanS(survey) === 0 &&
      `All requests arrive at one instant; the trace counts as ${seconds(coveredS(survey))} long.`,
  ].filter((note) => note !== false);
}
