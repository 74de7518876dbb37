import type { TraceSpec } from '../spec/schema.js';
import type { WindowBounds, WindowFacts } from '../study/study.js';
import { InputError } from '../support/errors.js';
import { windowFacts } from '../workload/facts.js';
import { lengthScales, type ReplaySettings } from '../workload/settings.js';
import { chooseWindow, coveredS, heldOutWindows, seconds, spanS } from './bounds.js';
import { openTrace, type Trace } from './open.js';
import { windowError } from './problems.js';
import { DEFAULT_ARRIVAL_RATE } from './timeline.js';
import { windowOf } from './window.js';

export interface TraceDescription {
  /** Of the file's bytes. */
  sha256: string;
  format: string;
  /** The spec's windows, in its order. */
  windows: WindowFacts[];
  /** Up to three others as long as the first, which overlap neither those nor each other. */
  held_out: WindowFacts[];
  notes: string[];
}

/** Checks a whole trace and the spec's window of it. Throws an InputError that lists the problems. */
export async function describeTrace(spec: TraceSpec): Promise<TraceDescription> {
  return describeOpened(await openTrace(spec), spec);
}

export async function describeOpened(trace: Trace, spec: TraceSpec): Promise<TraceDescription> {
  const { survey } = trace;
  if (survey.with_text > 0 && lengthScales(spec).input !== 1) {
    const message = 'real messages cannot be scaled; scale only the replies, as in { output: 0.5 }';
    throw new InputError([{ key: 'trace.length_scale', message }]);
  }
  const chosen = await chosenWindows(trace, spec);
  const windows = chosen.map(({ facts }) => facts);
  return {
    sha256: survey.sha256,
    format: trace.source.format,
    windows,
    held_out: await usableWindows(trace, heldOutWindows(survey, windows), spec),
    notes: [...notesOn(trace, spec), ...chosen.flatMap(({ notes }) => notes)],
  };
}

async function chosenWindows(
  trace: Trace,
  spec: TraceSpec,
): Promise<{ facts: WindowFacts; notes: string[] }[]> {
  const chosen: { facts: WindowFacts; notes: string[] }[] = [];
  for (const wanted of spec.windows ?? [spec.window]) {
    try {
      const { bounds, notes } = chooseWindow(trace.survey, wanted);
      if (
        chosen.some(({ facts }) => facts.start_s === bounds.start_s && facts.duration_s === bounds.duration_s)
      ) {
        throw windowError('is listed twice');
      }
      chosen.push({ facts: windowFacts(await windowOf(trace, bounds), bounds, spec), notes });
    } catch (error) {
      if (!spec.windows || !isWindowError(error)) throw error;
      throw new InputError([{ ...error.problems[0]!, key: `trace.windows.${chosen.length}` }], error.hint);
    }
  }
  return chosen;
}

function isWindowError(error: unknown): error is InputError {
  return error instanceof InputError && error.problems[0]?.key === 'trace.window';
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
      if (!isWindowError(error)) throw error;
    }
  }
  return usable;
}

function notesOn({ survey, source }: Trace, spec: TraceSpec): string[] {
  const { skipped, tick_s } = survey;
  return [
    skipped > 0 && `Skipped ${skipped} ${skipped === 1 ? 'row' : 'rows'} with no input or no output tokens.`,
    !source.timed &&
      spec.arrival_rate === undefined &&
      `No arrival times are given, so conversations start at random, ${DEFAULT_ARRIVAL_RATE} a second; trace.arrival_rate changes that.`,
    survey.with_text > 0 &&
      'Real messages go to the chat endpoint. Lengths that the trace does not state are estimated from their bytes.',
    tick_s > 0 &&
      `Arrival times are coarse (ticks of ${seconds(tick_s)}), so each request is spread over its tick.`,
    spanS(survey) === 0 &&
      `All requests arrive at one instant; the trace counts as ${seconds(coveredS(survey))} long.`,
  ].filter((note) => note !== false);
}
