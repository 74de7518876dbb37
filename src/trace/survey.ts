import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { ArrivalCounter } from './arrivals.js';
import type { Layout } from './layout.js';
import { fileError } from './problems.js';
import { isReplayable, visitRows } from './rows.js';
import { TickFinder } from './tick.js';

export const SEGMENT_LINES = 2048;

/** What one pass over a whole trace learns. Times are on the file's own clock. */
export interface Survey {
  sha256: string;
  /** Without the skipped rows, as is all that follows. */
  requests: number;
  skipped: number;
  first_s: number;
  last_s: number;
  /** The step of a coarse clock, or 0. */
  tick_s: number;
  input_tokens: TokenCounts;
  output_tokens: TokenCounts;
  arrivals: [time_s: number, requests: number][];
  /** The times within each run of SEGMENT_LINES lines, so that a window parses only the runs that it needs. */
  segments: { index: number; first_s: number; last_s: number }[];
}

interface TokenCounts {
  total: number;
  max: number;
}

/** Checks every row and keeps none. */
export async function surveyTrace(path: string, layout: Layout): Promise<Survey> {
  const totals = {
    requests: 0,
    skipped: 0,
    input_tokens: { total: 0, max: 0 },
    output_tokens: { total: 0, max: 0 },
  };
  const segments: Survey['segments'] = [];
  const ticks = new TickFinder();
  const arrivals = new ArrivalCounter();
  await visitRows(path, layout, {
    row(row, line) {
      if (!isReplayable(row)) return void totals.skipped++;
      totals.requests++;
      addTokens(totals.input_tokens, row.inputTokens);
      addTokens(totals.output_tokens, row.outputTokens);
      addToSegment(segments, line, row.timeS);
      ticks.add(row.timeS);
      arrivals.add(row.timeS);
    },
  });
  if (totals.requests === 0) {
    throw fileError(
      path,
      `holds no requests${totals.skipped > 0 ? ' with both input and output tokens' : ''}`,
    );
  }
  return {
    ...totals,
    sha256: await sha256Of(path),
    first_s: segments.reduce((first, segment) => Math.min(first, segment.first_s), Infinity),
    last_s: segments.reduce((last, segment) => Math.max(last, segment.last_s), -Infinity),
    tick_s: ticks.tickS(),
    arrivals: arrivals.buckets(),
    segments,
  };
}

/** Seconds from the trace's first request, to the microsecond, past which a date holds only rounding noise. */
export function offsetS(survey: Survey, timeS: number): number {
  return Math.round((timeS - survey.first_s) * 1e6) / 1e6;
}

export function segmentOf(line: number): number {
  return Math.floor(line / SEGMENT_LINES);
}

function addTokens(counts: TokenCounts, tokens: number): void {
  counts.total += tokens;
  counts.max = Math.max(counts.max, tokens);
}

function addToSegment(segments: Survey['segments'], line: number, timeS: number): void {
  const segment = segments.at(-1);
  if (segment?.index === segmentOf(line)) {
    segment.first_s = Math.min(segment.first_s, timeS);
    segment.last_s = Math.max(segment.last_s, timeS);
  } else {
    segments.push({ index: segmentOf(line), first_s: timeS, last_s: timeS });
  }
}

async function sha256Of(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path)) hash.update(chunk as Buffer);
  return hash.digest('hex');
}
