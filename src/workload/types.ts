/** A request's real text, in the fields of a chat completion. It stays in the process that read it. */
export interface ChatText {
  messages: Record<string, unknown>[];
  tools?: unknown[];
}

/** One request of a trace, as the trace states it. */
export interface TraceRequest {
  /** Seconds from the window's start. */
  atS: number;
  inputTokens: number;
  outputTokens: number;
  /** Requests of one conversation are sampled together. */
  conversation: number;
  /** One id per block of the prompt: prompts with the same leading ids share that prefix. */
  blocks?: readonly number[];
  /** The earlier turn whose reply it waits for... */
  after?: TraceRequest;
  /** ...and the pause between the two, where the trace states one. */
  thinkS?: number;
  text?: ChatText;
}

/** The requests of one window, in time order. */
export interface TraceWindow {
  requests: TraceRequest[];
  durationS: number;
  /** Tokens per entry of `blocks`. */
  blockTokens: number;
}

export interface PlannedRequest {
  /** From the start of the replay. With `after`, only the recorded time: the `Schedule` sets the real one. */
  dueMs: number;
  inputTokens: number;
  outputTokens: number;
  /** False for the lead-in, which only brings the engine to its steady state. */
  judged: boolean;
  /** Prompts share tokens only within one family. Each copy above `sampling_u` 1 is a family of its own. */
  family: number;
  /** The prompt's leading blocks. Tokens past them are unique to the request. */
  blocks: readonly number[];
  /** With `family`, names its conversation. */
  conversation?: number;
  after?: PlannedRequest;
  thinkMs?: number;
  /** Sent in place of random tokens. `inputTokens` is then an estimate. */
  text?: ChatText;
}

/** A fixed number of conversations at once. Each list is the turns of one, in order. */
export interface ClosedLoop {
  /** One for each place: what is under way when the replay starts. */
  openings: PlannedRequest[][];
  /** Taken in turn, round after round, whenever a place is free. */
  conversations: PlannedRequest[][];
}

/** Exactly what one probe sends, ordered by `dueMs`. */
export interface Workload {
  requests: PlannedRequest[];
  /** Judged requests are due from here... */
  windowStartMs: number;
  /** ...for this long. */
  windowMs: number;
  /** Tokens per entry of `blocks`, after length scaling. Not always whole: block k starts at round(k × this). */
  blockTokens: number;
  /** Sent in place of `requests`, which it is made from. */
  closedLoop?: ClosedLoop;
}

/** What became of a planned request so far, on the replay's clock. Filled in by a real stream or by the twin. */
export interface RequestRecord {
  plan: PlannedRequest;
  sentMs: number | null;
  firstTokenMs: number | null;
  lastTokenMs: number | null;
  /** Output tokens so far; from `usage` once it has arrived. */
  outputTokens: number;
  /** As the server counted them. */
  promptTokens: number | null;
  cachedTokens: number | null;
  /** The stream has ended, well or badly. Stays false for a request that the probe itself cut off. */
  finished: boolean;
  error: string | null;
  /** The longest gap between two tokens so far. Absent where gaps are not followed. */
  stall?: { ms: number; endMs: number };
}
