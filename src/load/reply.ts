import { createParser } from 'eventsource-parser';
import type { RequestRecord } from '../workload/types.js';

interface Choice {
  text?: string | null;
  delta?: { content?: string; reasoning?: string; reasoning_content?: string; tool_calls?: unknown[] } | null;
  finish_reason?: string | null;
}

interface Usage {
  prompt_tokens?: number;
  completion_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number } | null;
}

interface StreamEvent {
  choices?: Choice[] | null;
  usage?: Usage | null;
  object?: string;
  error?: { message?: string } | string | null;
  message?: string;
}

/** What the replies that have ended show of how the server packs tokens into events. */
export interface Packing {
  tokens: number;
  events: number;
}

/** Far above any event of a completion. */
const MAX_EVENT_CHARACTERS = 4_000_000;

/** Reads one streamed reply into its record. */
export class Reply {
  private readonly parser = createParser({
    maxBufferSize: MAX_EVENT_CHARACTERS,
    onEvent: ({ event, data }) => this.onEvent(event, data),
    onError: (error) => error.type === 'max-buffer-size-exceeded' && this.fail('an event is too large'),
  });
  private nowMs = 0;
  private usage: Usage | null = null;
  /** The server counts the tokens in every event, which leaves nothing to infer. */
  private countsAsItGoes = false;
  private tokenEvents = 0;
  private hasBegun = false;
  private readonly visible = { events: 0, firstMs: 0, lastMs: 0 };
  private finish: { reason: string; atMs: number } | null = null;

  constructor(
    private readonly record: RequestRecord,
    private readonly packing: Packing,
    private readonly onEnd: (error: string | null) => void,
  ) {}

  /** Takes the next piece of the stream, split anywhere, and the time at which it was read. */
  feed(text: string, nowMs: number): void {
    if (this.record.finished) return;
    this.nowMs = nowMs;
    this.parser.feed(text);
  }

  /** The stream has ended in good order, which does not yet make it a success. */
  end(): void {
    if (this.record.finished) return;
    if (!this.finish) return this.fail('the stream ended without a finish_reason');
    const { reason, atMs } = this.finish;
    if (reason === 'abort' || reason === 'error')
      return this.fail(`the reply ended with finish_reason "${reason}"`);
    this.settleCounts(reason);
    this.settleTimes(atMs);
    this.record.finished = true;
    this.onEnd(null);
  }

  fail(message: string): void {
    if (this.record.finished) return;
    this.record.finished = true;
    this.onEnd(message);
  }

  private onEvent(type: string | undefined, data: string): void {
    if (this.record.finished || data === '') return;
    if (data.startsWith('[DONE]')) return this.end();
    const event = parseEvent(data);
    if (!event) return this.fail(`an event is not a JSON object: ${data}`);
    if (event.error || event.object === 'error' || type === 'error') {
      return this.fail(`error in the stream: ${errorMessage(data)}`);
    }
    const usage = typeof event.usage?.completion_tokens === 'number' ? event.usage : null;
    if (usage) this.usage = usage;
    const choice = event.choices?.[0];
    if (choice) this.onChoice(choice, usage?.completion_tokens);
  }

  private onChoice(choice: Choice, count: number | undefined): void {
    if (choice.finish_reason) this.finish = { reason: choice.finish_reason, atMs: this.nowMs };
    else if (count !== undefined) this.countsAsItGoes = true;
    const runningCount = this.countsAsItGoes ? count : undefined;

    if (hasOutput(choice)) {
      if (this.visible.events++ === 0) this.visible.firstMs = this.nowMs;
      this.visible.lastMs = this.nowMs;
      this.onTokens(runningCount);
    } else if (runningCount !== undefined) {
      if (runningCount > this.record.outputTokens) this.onTokens(runningCount);
    } else if (choice.text === '' && !choice.finish_reason) {
      // Special tokens have no text. The final count tells whether this was one.
      this.onTokens(undefined);
    }
  }

  private onTokens(runningCount: number | undefined): void {
    const { record } = this;
    this.tokenEvents++;
    // An empty event before the first token must not turn the wait for it into a stall.
    const gapMs = this.hasBegun ? this.nowMs - record.lastTokenMs! : 0;
    this.hasBegun = this.visible.events > 0 || (runningCount ?? 0) > 0;
    if (!record.stall || gapMs > record.stall.ms) record.stall = { ms: gapMs, endMs: this.nowMs };
    record.firstTokenMs ??= this.nowMs;
    record.lastTokenMs = this.nowMs;
    record.outputTokens = Math.max(this.tokenEvents, runningCount ?? this.estimateTokens());
  }

  /** A reply cut off by the drain is judged on its tokens so far, and an event may hold several. */
  private estimateTokens(): number {
    const { tokens, events } = this.packing;
    if (events === 0) return 0;
    return Math.min(this.record.plan.outputTokens - 1, Math.round((this.tokenEvents * tokens) / events));
  }

  private settleCounts(reason: string): void {
    const { record, usage } = this;
    // With no count from the server, "length" says that the reply reached `max_tokens`.
    const estimate =
      reason === 'length' && this.tokenEvents > 0 ? record.plan.outputTokens : this.tokenEvents;
    record.outputTokens = usage?.completion_tokens ?? estimate;
    record.promptTokens = numberOrNull(usage?.prompt_tokens);
    record.cachedTokens = numberOrNull(usage?.prompt_tokens_details?.cached_tokens);
    this.packing.tokens += record.outputTokens;
    this.packing.events += this.tokenEvents;
  }

  private settleTimes(finishMs: number): void {
    const { record, visible } = this;
    const uncounted = record.outputTokens - this.tokenEvents;
    if (record.outputTokens === 0 || (this.countsAsItGoes && this.tokenEvents > 0) || uncounted === 0) return;
    if (uncounted === 1 || this.tokenEvents === 0) {
      // The finish event brought a last token with no text, or all were held back until then.
      record.firstTokenMs ??= finishMs;
      record.lastTokenMs = finishMs;
    } else if (visible.events > 0) {
      // The events with no text do not add up to tokens.
      record.firstTokenMs = visible.firstMs;
      record.lastTokenMs = visible.lastMs;
    }
  }
}

/** The message in an error body, in any of the engines' shapes; otherwise the body itself. */
export function errorMessage(body: string): string {
  const { error, message } = parseEvent(body) ?? {};
  const found = typeof error === 'string' ? error : (error?.message ?? message);
  return typeof found === 'string' ? found : body;
}

function parseEvent(data: string): StreamEvent | null {
  try {
    const value: unknown = JSON.parse(data);
    return typeof value === 'object' ? value : null;
  } catch {
    return null;
  }
}

function hasOutput({ text, delta }: Choice): boolean {
  return Boolean(
    text || delta?.content || delta?.reasoning || delta?.reasoning_content || delta?.tool_calls?.length,
  );
}

function numberOrNull(value: unknown): number | null {
  return typeof value === 'number' ? value : null;
}
