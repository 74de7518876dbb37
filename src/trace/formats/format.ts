import type { Fields } from '../fields.js';

/** One request as a file states it. */
export interface TraceRow {
  /** On the file's own clock. */
  timeS: number;
  inputTokens: number;
  outputTokens: number;
  /** Names this request, for later turns to refer to. */
  id?: string;
  /** What the request belongs to: an earlier turn, or a session. */
  parent?: string;
  blocks?: number[];
}

export interface TraceFormat {
  name: string;
  container: 'csv' | 'jsonl';
  /** A file with all of these fields is in this format. */
  fields: string[];
  /** Its times are seconds since 1970. */
  dated?: boolean;
  /** Tokens per entry of a row's `blocks`, where rows have them. */
  blockTokens?: number;
  read(fields: Fields): TraceRow;
}
