import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { canonicalJson } from '../support/plain-data.js';
import { ArrivalCounter } from './arrivals.js';
import { fileError } from './problems.js';
import { type Bookmark, isReplayable, type Source, type SourceSpec } from './source.js';
import { TickFinder } from './tick.js';

export const SEGMENT_RECORDS = 2048;
const BOOKMARK_BYTES = 2 ** 20;

/** What one pass over a whole trace learns. Times are on the file's own clock. */
export interface Survey {
  sha256: string;
  /** Without the skipped rows, as is all that follows. */
  requests: number;
  skipped: number;
  with_text: number;
  /** Rows depend on those before them, so a window is read from the start. */
  sequential: boolean;
  first_s: number;
  last_s: number;
  /** The step of a coarse clock, or 0. */
  tick_s: number;
  input_tokens: TokenCounts;
  output_tokens: TokenCounts;
  arrivals: [time_s: number, requests: number][];
  /** The times within each run of SEGMENT_RECORDS records, so that a window parses only the runs that it needs. */
  segments: { index: number; first_s: number; last_s: number }[];
  bookmarks: Bookmark[];
}

interface TokenCounts {
  total: number;
  max: number;
}

/** Checks every row and keeps none. */
export async function surveyTrace(source: Source, spec: SourceSpec): Promise<Survey> {
  const totals = {
    requests: 0,
    skipped: 0,
    with_text: 0,
    input_tokens: { total: 0, max: 0 },
    output_tokens: { total: 0, max: 0 },
  };
  const segments: Survey['segments'] = [];
  const bookmarks: Bookmark[] = [];
  const ticks = new TickFinder();
  const arrivals = new ArrivalCounter();
  const { sequential } = await source.visit({
    bookmark(bookmark) {
      if (bookmark.byte >= (bookmarks.at(-1)?.byte ?? 0) + BOOKMARK_BYTES) bookmarks.push(bookmark);
    },
    row(row, record) {
      if (!isReplayable(row)) return void totals.skipped++;
      totals.requests++;
      if (row.text) totals.with_text++;
      addTokens(totals.input_tokens, row.inputTokens);
      addTokens(totals.output_tokens, row.outputTokens);
      addToSegment(segments, record, row.timeS);
      ticks.add(row.timeS);
      arrivals.add(row.timeS);
    },
  });
  if (totals.requests === 0) {
    throw fileError(
      spec.path,
      `holds no requests${totals.skipped > 0 ? ' with both input and output tokens' : ''}`,
    );
  }
  return {
    ...totals,
    sha256: await sha256Of(source, spec),
    sequential,
    first_s: segments.reduce((first, segment) => Math.min(first, segment.first_s), Infinity),
    last_s: segments.reduce((last, segment) => Math.max(last, segment.last_s), -Infinity),
    tick_s: sequential ? 0 : ticks.tickS(),
    arrivals: arrivals.buckets(),
    segments,
    bookmarks,
  };
}

/** Seconds from the trace's first request, to the microsecond, past which a date holds only rounding noise. */
export function offsetS(survey: Survey, timeS: number): number {
  return Math.round((timeS - survey.first_s) * 1e6) / 1e6;
}

export function segmentOf(record: number): number {
  return Math.floor(record / SEGMENT_RECORDS);
}

function addTokens(counts: TokenCounts, tokens: number): void {
  counts.total += tokens;
  counts.max = Math.max(counts.max, tokens);
}

function addToSegment(segments: Survey['segments'], record: number, timeS: number): void {
  const segment = segments.at(-1);
  if (segment?.index === segmentOf(record)) {
    segment.first_s = Math.min(segment.first_s, timeS);
    segment.last_s = Math.max(segment.last_s, timeS);
  } else {
    segments.push({ index: segmentOf(record), first_s: timeS, last_s: timeS });
  }
}

async function sha256Of({ files }: Source, { synthetic }: SourceSpec): Promise<string> {
  const hash = createHash('sha256').update(synthetic ? canonicalJson(synthetic) : '');
  for (const { path } of files) {
    for await (const chunk of createReadStream(path, { highWaterMark: 2 ** 20 }))
      hash.update(chunk as Buffer);
  }
  return hash.digest('hex');
}
