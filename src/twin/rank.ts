import { KvCache } from './kv-cache.js';
import type { Listener, Sequence } from './sequence.js';
import type { Batch, SchedulerSettings } from './types.js';

/** The engine's own unit of KV memory: a prefix is reused in whole pages. */
export const PAGE_TOKENS = 16;

/** Running totals of one rank. */
export class RankTotals {
  preemptions = 0;
  peakRunning = 0;
  peakKvTokens = 0;
  /** Sequences times milliseconds, as is the next. */
  runningMs = 0;
  waitingMs = 0;
  /** Sequences that have their first token; the rest are sums over those. */
  started = 0;
  queueMs = 0;
  prefillMs = 0;
  promptTokens = 0;
  cachedTokens = 0;
}

/**
 * The scheduler of one data-parallel rank, first come first served as vLLM's is: every decoding sequence gets a token,
 * and prompts get what is left of the step's budget. No step visits the decoding sequences; sums stand for them.
 */
export class Rank<Owner> {
  readonly totals = new RankTotals();
  readonly batch: Batch = { decodes: 0, prefillTokens: 0, contextTokens: 0, prefillPairs: 0 };
  readonly cache: KvCache;
  /** Steps completed, but for those in which decoding paused. */
  steps = 0;
  /** In the scheduled step. */
  pausesDecoding = false;
  private readonly waiting: Sequence<Owner>[] = [];
  /** Between steps this holds at most one, as only the last prompt of a step is cut short. */
  private readonly prefilling: Sequence<Owner>[] = [];
  /** The next to finish is last. */
  private readonly decoding: Sequence<Owner>[] = [];
  private readonly aborted: Sequence<Owner>[] = [];
  private decodeContext = 0;

  private admissions = 0;
  private countedToMs = 0;

  constructor(
    private readonly settings: SchedulerSettings,
    blockTokens: number,
    private readonly listener: Listener<Owner>,
  ) {
    this.cache = new KvCache(settings.kvTokens, blockTokens, settings.prefixCache);
  }

  get runningCount(): number {
    return this.prefilling.length + this.decoding.length;
  }

  get waitingCount(): number {
    return this.waiting.length;
  }

  enqueue(sequence: Sequence<Owner>): void {
    this.countTo(sequence.arrivedMs);
    this.waiting.push(sequence);
  }

  /** Takes effect when the current step ends. */
  abort(sequence: Sequence<Owner>): void {
    this.aborted.push(sequence);
  }

  /** Fills `batch` for the next step. Returns for how many steps it stays the same; Infinity with nothing to do. */
  schedule(nowMs: number): number {
    const { batch, cache, decoding } = this;
    while (this.aborted.length > 0) this.drop(this.aborted.pop()!, nowMs);
    const preempts = cache.freeTokens < decoding.length;
    while (cache.freeTokens < decoding.length) this.preemptNewest(nowMs);

    batch.decodes = decoding.length;
    batch.contextTokens = this.decodeContext;
    batch.prefillTokens = batch.prefillPairs = 0;
    if (this.prefilling.length > 0) this.scheduleChunk(this.prefilling[0]!);
    while (!preempts && this.admitNext(nowMs));
    this.totals.peakRunning = Math.max(this.totals.peakRunning, this.runningCount);
    this.pausesDecoding = !!this.settings.prefillAlone && this.prefilling.length > 0;
    if (this.pausesDecoding) {
      batch.decodes = 0;
      batch.contextTokens -= this.decodeContext;
    }

    if (preempts || this.prefilling.length > 0) return 1;
    if (decoding.length === 0) return Infinity;
    const stepsToFinish = decoding[decoding.length - 1]!.lastStep - this.steps;
    return Math.min(stepsToFinish, Math.floor(cache.freeTokens / decoding.length));
  }

  /** Ends some steps of the scheduled batch. */
  complete(stepCount: number, nowMs: number): void {
    const steps = this.pausesDecoding ? 0 : stepCount;
    const { decoding, prefilling } = this;
    this.countTo(nowMs);
    this.steps += steps;
    this.decodeContext += steps * decoding.length;
    this.cache.usedTokens += steps * decoding.length;
    this.totals.peakKvTokens = Math.max(this.totals.peakKvTokens, this.cache.usedTokens);
    while (prefilling.length > 0 && prefilling[0]!.computedTokens === prefilling[0]!.knownTokens) {
      this.startDecoding(prefilling.shift()!, nowMs);
    }
    while (decoding.length > 0 && decoding[decoding.length - 1]!.lastStep === this.steps) {
      const sequence = decoding[decoding.length - 1]!;
      this.drop(sequence, nowMs);
      this.listener.finished(sequence, nowMs);
    }
  }

  /** Brings the time-weighted totals up to date. */
  countTo(nowMs: number): void {
    this.totals.runningMs += this.runningCount * (nowMs - this.countedToMs);
    this.totals.waitingMs += this.waiting.length * (nowMs - this.countedToMs);
    this.countedToMs = nowMs;
  }

  private get budgetLeft(): number {
    return this.settings.maxBatchedTokens - this.batch.decodes - this.batch.prefillTokens;
  }

  private admitNext(nowMs: number): boolean {
    const { settings, cache } = this;
    const sequence = this.waiting[0];
    if (!sequence || this.budgetLeft <= 0 || this.runningCount >= settings.maxSequences) return false;
    const tokens = sequence.knownTokens;
    sequence.hold = cache.acquire(
      sequence.request,
      tokens + settings.kvTokensPerSequence,
      this.batch.decodes,
    );
    if (!sequence.hold) return false;

    // The last token is always computed, as it gives the next one.
    const found = Math.min(sequence.hold.foundTokens, tokens - 1);
    sequence.computedTokens = found - (found % PAGE_TOKENS);
    if (sequence.firstScheduledMs === null) {
      sequence.firstScheduledMs = nowMs;
      sequence.cachedTokens ||= sequence.computedTokens;
      if (settings.decodeOnly) sequence.computedTokens = tokens - 1;
    }
    sequence.state = 'prefilling';
    sequence.admission = this.admissions++;
    this.prefilling.push(this.waiting.shift()!);
    this.scheduleChunk(sequence);
    return true;
  }

  private scheduleChunk(sequence: Sequence<Owner>): void {
    const done = sequence.computedTokens;
    const chunk = Math.max(0, Math.min(sequence.knownTokens - done, this.budgetLeft));
    sequence.computedTokens += chunk;
    this.batch.prefillTokens += chunk;
    this.batch.contextTokens += done;
    this.batch.prefillPairs += chunk * (done + chunk / 2);
  }

  private startDecoding(sequence: Sequence<Owner>, nowMs: number): void {
    this.decodeContext += sequence.knownTokens;
    sequence.state = 'decoding';
    sequence.madeTokens++;
    sequence.lastStep = this.steps + sequence.request.outputTokens - sequence.madeTokens;
    const { decoding, totals } = this;
    let place = decoding.length;
    for (; place > 0 && decoding[place - 1]!.lastStep < sequence.lastStep; place--) {
      decoding[place] = decoding[place - 1]!;
    }
    decoding[place] = sequence;

    if (sequence.madeTokens > 1) {
      sequence.longestPauseMs = Math.max(sequence.longestPauseMs, nowMs - sequence.madeAtMs);
      return;
    }
    totals.started++;
    totals.queueMs += sequence.firstScheduledMs! - sequence.arrivedMs;
    totals.prefillMs += nowMs - sequence.firstScheduledMs!;
    totals.promptTokens += sequence.request.inputTokens;
    totals.cachedTokens += sequence.cachedTokens;
    this.listener.firstToken(sequence, nowMs);
  }

  private preemptNewest(nowMs: number): void {
    const victim = this.prefilling[0] ?? this.decoding.reduce((a, b) => (b.admission > a.admission ? b : a));
    this.drop(victim, nowMs);
    victim.state = 'waiting';
    this.waiting.unshift(victim);
    this.totals.preemptions++;
  }

  /** Takes a sequence out of the scheduler and gives back its memory. */
  private drop(sequence: Sequence<Owner>, nowMs: number): void {
    const { state, hold } = sequence;
    if (state === 'ended') return;
    remove(
      state === 'waiting' ? this.waiting : state === 'prefilling' ? this.prefilling : this.decoding,
      sequence,
    );
    sequence.state = 'ended';
    if (!hold) return;
    let heldTokens = sequence.knownTokens;
    if (state === 'decoding') {
      sequence.madeTokens = sequence.request.outputTokens - (sequence.lastStep - this.steps);
      sequence.madeAtMs = nowMs;
      heldTokens = sequence.computedTokens = sequence.knownTokens - 1;
      this.decodeContext -= heldTokens;
    }
    this.cache.release(hold, heldTokens + this.settings.kvTokensPerSequence, sequence.computedTokens);
    sequence.hold = null;
  }
}

function remove<T>(items: T[], item: T): void {
  if (items[items.length - 1] === item) items.pop();
  else items.splice(items.indexOf(item), 1);
}
