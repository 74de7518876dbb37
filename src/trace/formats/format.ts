import type { ChatText } from '../../workload/types.js';
import type { Fields, TimeUnit } from '../fields.js';

/** One request as a file states it. */
export interface StatedRow {
  /** On the file's own clock. Without it, the `Timeline` chooses one. */
  timeS?: number;
  inputTokens: number;
  outputTokens: number;
  /** Names this request, which then follows its `parent` or nothing. */
  id?: string;
  parent?: string;
  /** Its conversation. A request with no `id` follows the one before it there. */
  session?: string;
  /** The pause after the reply that it follows. */
  thinkS?: number;
  /** How long the original service took over it. */
  elapsedS?: number;
  blocks?: number[];
  /** In place of `blocks`: only those that every conversation begins with. */
  opening?: number[];
  text?: ChatText;
  /** `text` is only the new message, and comes after those of the session's earlier turns. */
  continues?: boolean;
}

export interface TraceRow extends StatedRow {
  timeS: number;
}

/** The requests of one record, with times from the conversation's start, if any. */
export interface StatedConversation {
  turns: StatedRow[];
  /** Its `blocks` mean nothing in other conversations. */
  localBlocks?: boolean;
}

export interface TraceFormat {
  name: string;
  /** A file with all of these fields is in this format. `a|b` is either, and `a.b` a field within a JSON field. */
  fields: string[];
  /** Tokens per entry of a row's `blocks`, where rows have them. */
  blockTokens?: number;
  /** The field of arrival times. If a file's first rows have it, each conversation must start with one. */
  time?: string;
  /** Later turns may state a delay in place of a time. */
  delays?: boolean;
  read(fields: Fields, unit: TimeUnit | undefined): StatedRow | StatedConversation;
}
