import type { TraceSpec } from '../spec/schema.js';
import type { TraceRow } from './formats/format.js';
import type { Place, TraceFile } from './lines.js';

/** The keys of a spec that decide which rows a trace has. */
export type SourceSpec = Pick<
  TraceSpec,
  'path' | 'synthetic' | 'columns' | 'time_unit' | 'arrival_rate' | 'think_time'
>;

/** A place from which reading can resume, and the number of records before it. */
export interface Bookmark extends Place {
  record: number;
}

/** Records are numbered from 1 as they are read. Each holds one row, or one conversation's. */
export interface RowVisitor {
  row(row: TraceRow, record: number): void;
  /** Other records are passed over unparsed. */
  wants?(record: number): boolean;
  from?: Bookmark;
  lastRecord?: number;
  bookmark?(bookmark: Bookmark): void;
}

/** Where a trace's rows come from. */
export interface Source {
  format: string;
  /** Tokens per entry of a row's `blocks`. */
  blockTokens: number;
  /** It has arrival times of its own. */
  timed: boolean;
  files: TraceFile[];
  /** Streams the rows in order, then throws an InputError if any was bad. `sequential` is as in the `Timeline`. */
  visit(visitor: RowVisitor): Promise<{ sequential: boolean }>;
}

/** For formats with no blocks of their own, whose turns still share prefixes. */
export const DEFAULT_BLOCK_TOKENS = 64;

/** A request with no prompt or no reply failed where it was logged, and cannot be replayed. */
export function isReplayable(row: TraceRow): boolean {
  return row.inputTokens > 0 && row.outputTokens > 0;
}
