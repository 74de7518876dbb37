import type { Hold } from './kv-cache.js';
import type { SimulatedRequest } from './types.js';

/** A request inside the engine. `Owner` is whatever the caller needs to find its own request again. */
export class Sequence<Owner> {
  state: 'waiting' | 'prefilling' | 'decoding' | 'ended' = 'waiting';
  /** Output tokens. Not kept up while it decodes: ask the simulator. */
  madeTokens = 0;
  /** When the last of `madeTokens` was made. */
  madeAtMs = NaN;
  firstScheduledMs: number | null = null;
  /** Prompt tokens that the prefix cache held when it was first scheduled. */
  cachedTokens = 0;
  /** Tokens whose KV exists, while it prefills. */
  computedTokens = 0;
  /** The rank's step count at which it has all its output, while it decodes. */
  lastStep = 0;
  /** Its place in the order of admission. */
  admission = 0;
  /** The longest that a preemption has kept it from making a token. */
  longestPauseMs = 0;
  hold: Hold | null = null;

  constructor(
    readonly request: SimulatedRequest,
    readonly owner: Owner,
    readonly rank: number,
    readonly arrivedMs: number,
  ) {}

  /** After a preemption, the output so far is computed again with the prompt. */
  get knownTokens(): number {
    return this.request.inputTokens + this.madeTokens;
  }
}

/** Told of events in the simulator's time, which may be earlier than the time that it is advancing to. */
export interface Listener<Owner> {
  firstToken(sequence: Sequence<Owner>, atMs: number): void;
  finished(sequence: Sequence<Owner>, atMs: number): void;
}
