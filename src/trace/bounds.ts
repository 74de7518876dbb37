import type { TraceSpec } from '../spec/schema.js';
import type { WindowBounds } from '../study/study.js';
import { quantile } from '../support/numbers.js';
import { parseDateTime } from './dates.js';
import { quoted, windowError } from './problems.js';
import { offsetS, type Survey } from './survey.js';

const DEFAULT_WINDOW_S = 600;
/** What a trace lasts when its requests share one instant. */
const INSTANT_S = 1;
/** September 2001. A clock that starts below this does not count from 1970. */
const EARLIEST_DATE_S = 1e9;
const HELD_OUT = 3;
/** A trace cut at 30 minutes ends a moment sooner, and should still give three windows of ten. */
const MAX_OVERHANG = 0.01;

export function spanS(survey: Survey): number {
  return offsetS(survey, survey.last_s);
}

/** The time that a trace stands for. The last request has a gap after it too: 10 at 1 s intervals are 1 a second. */
export function coveredS(survey: Survey): number {
  const span = spanS(survey);
  if (span === 0) return INSTANT_S;
  const lastGapS = Math.max(span / (survey.requests - 1), survey.tick_s, 1e-6);
  return Number((span + lastGapS).toFixed(6));
}

/** The stretch that a spec asks for, cut to what the trace covers, as empty time would understate the rate. */
export function chooseWindow(
  survey: Survey,
  wanted: TraceSpec['window'],
): { bounds: WindowBounds; notes: string[] } {
  const covered = coveredS(survey);
  if (wanted === 'all') return { bounds: { start_s: 0, duration_s: covered }, notes: [] };
  const { start: written = 0, duration } = wanted ?? {};
  const from = typeof written === 'number' ? written : offsetOfDate(written, survey);
  const start = Math.max(0, from);
  const lengthS = (duration ?? DEFAULT_WINDOW_S) - (start - from);
  if (typeof written === 'string' && (start >= covered || lengthS <= 0)) {
    const [first, last] = [survey.first_s, survey.last_s].map((s) => new Date(s * 1000).toISOString());
    throw windowError(`starts at ${written}, but the trace runs from ${first} to ${last}`);
  }
  if (start >= covered) {
    throw windowError(`starts at ${seconds(start)}, but the trace ends at ${seconds(spanS(survey))}`);
  }
  const duration_s = Math.min(lengthS, covered - start);
  const cut = duration !== undefined && duration - duration_s > 1e-6;
  return {
    bounds: { start_s: start, duration_s },
    notes: cut
      ? [
          `The window runs past the trace's ${from < 0 ? 'start' : 'end'}, so it lasts ${seconds(duration_s)}, not ${seconds(duration)}.`,
        ]
      : [],
  };
}

function offsetOfDate(text: string, survey: Survey): number {
  if (survey.first_s < EARLIEST_DATE_S)
    throw windowError('starts at a date, but this trace has no dates; give an offset, such as 10m');
  const timeS = parseDateTime(text);
  if (typeof timeS === 'number') return offsetS(survey, timeS);
  throw windowError(`starts at an ${timeS} date, ${quoted(text)}; write it as 2023-11-16T18:20:00Z`);
}

export interface Tile extends WindowBounds {
  /** An estimate. */
  requests: number;
}

/** The windows with traffic that lie end to end before and after this one, and this one, in order. */
export function tilesAround(survey: Survey, { start_s, duration_s }: WindowBounds): Tile[] {
  const counts = new Map<number, number>();
  for (const [timeS, requests] of survey.arrivals) {
    const step = Math.floor((Math.max(0, offsetS(survey, timeS)) - start_s) / duration_s);
    counts.set(step, (counts.get(step) ?? 0) + requests);
  }
  const latestStart = coveredS(survey) - duration_s * (1 - MAX_OVERHANG);
  return [...counts]
    .map(([step, requests]) => ({ start_s: start_s + step * duration_s, duration_s, requests }))
    .filter((tile) => tile.start_s >= 0 && tile.start_s <= latestStart)
    .sort((a, b) => a.start_s - b.start_s);
}

/** Other windows to check a result on: spread over the trace, and not the nearly empty ones. */
export function heldOutWindows(survey: Survey, tuned: WindowBounds[]): WindowBounds[] {
  const others = tilesAround(survey, tuned[0]!).filter((tile) => !tuned.some((one) => overlap(one, tile)));
  const median = quantile(Float64Array.from(others, (tile) => tile.requests).sort(), 0.5);
  const busy = others.filter((tile) => tile.requests >= median / 2);
  const count = Math.min(HELD_OUT, busy.length);
  return Array.from({ length: count }, (_, i) => busy[Math.floor(((i + 0.5) * busy.length) / count)]!);
}

function overlap(a: WindowBounds, b: WindowBounds): boolean {
  const endS = Math.min(a.start_s + a.duration_s, b.start_s + b.duration_s);
  return endS - Math.max(a.start_s, b.start_s) > 1e-6;
}

export function seconds(value: number): string {
  return `${Number(value.toFixed(3))} s`;
}
