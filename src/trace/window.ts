import type { WindowBounds } from '../study/study.js';
import { InputError } from '../support/errors.js';
import { MAX_REQUESTS } from '../workload/size.js';
import type { TraceWindow } from '../workload/types.js';
import { seconds } from './bounds.js';
import type { TraceRow } from './formats/format.js';
import { openTrace, type Trace } from './open.js';
import { windowError } from './problems.js';
import { requestsIn } from './requests.js';
import { isReplayable, type SourceSpec } from './source.js';
import { offsetS, SEGMENT_RECORDS, segmentOf } from './survey.js';

const MAX_BLOCKS = 50_000_000;
const MAX_TEXT_TOKENS = 200_000_000;

/** The requests of one window, with coarse times spread over their tick. */
export async function readWindow(trace: SourceSpec, bounds: WindowBounds): Promise<TraceWindow> {
  const { file } = bounds;
  const opened = await openTrace(file ? { ...trace, path: file.path } : trace);
  if (file && opened.survey.sha256 !== file.sha256) {
    throw new InputError([{ file: file.path, message: 'differs on this host from when it was first read' }]);
  }
  return windowOf(opened, bounds);
}

/** Throws an InputError if the window is empty or too large. */
export async function windowOf(trace: Trace, bounds: WindowBounds): Promise<TraceWindow> {
  const requests = requestsIn(await rowsNear(trace, bounds), trace, bounds);
  if (requests.length === 0) {
    throw windowError(
      `no request arrives in the ${seconds(bounds.duration_s)} from ${seconds(bounds.start_s)}`,
      '`redline trace FILE` lists windows that have traffic.',
    );
  }
  return { requests, durationS: bounds.duration_s, blockTokens: trace.source.blockTokens };
}

/** The window's rows, and those of the tick before it, which may be spread into it. */
async function rowsNear({ source, survey }: Trace, bounds: WindowBounds): Promise<TraceRow[]> {
  const touches = (firstS: number, lastS: number): boolean =>
    offsetS(survey, lastS) >= bounds.start_s - survey.tick_s &&
    offsetS(survey, firstS) < bounds.start_s + bounds.duration_s;
  const segments = survey.segments.filter((one) => touches(one.first_s, one.last_s)).map((one) => one.index);
  const wanted = new Set(segments);
  const rows: TraceRow[] = [];
  let [blocks, textTokens] = [0, 0];
  await source.visit({
    wants: (record) => survey.sequential || wanted.has(segmentOf(record)),
    from: survey.sequential
      ? undefined
      : survey.bookmarks.findLast(({ record }) => segmentOf(record) < segments[0]!),
    lastRecord: ((segments.at(-1) ?? 0) + 1) * SEGMENT_RECORDS,
    row(row) {
      if (!isReplayable(row) || !touches(row.timeS, row.timeS)) return;
      blocks += row.blocks?.length ?? 0;
      if (row.text) textTokens += row.inputTokens;
      if (rows.push(row) > MAX_REQUESTS) throw tooLarge(MAX_REQUESTS, 'requests');
      if (blocks > MAX_BLOCKS) throw tooLarge(MAX_BLOCKS, 'hash ids');
      if (textTokens > MAX_TEXT_TOKENS) throw tooLarge(MAX_TEXT_TOKENS, 'tokens of text');
    },
  });
  return rows;
}

function tooLarge(limit: number, things: string): Error {
  return windowError(`holds more than ${limit.toLocaleString('en-US')} ${things}; choose a shorter window`);
}
