/** What one data-parallel rank computes in one step. */
export interface Batch {
  /** Sequences that make one more token. */
  decodes: number;
  prefillTokens: number;
  /** Cached tokens that attention reads, over all the step's sequences. */
  contextTokens: number;
  /** For each prefill token, the tokens that it attends to, summed. */
  prefillPairs: number;
}

/**
 * The milliseconds of one step, given a batch for each of the ranks that step together. It must be positive. Over a
 * run of pure decode steps it is asked for the first and the last, and taken as linear between them. The batches are
 * reused, so it must not keep them.
 */
export type StepLaw = (batches: readonly Batch[]) => number;

/** Limits are per data-parallel rank. */
export interface SchedulerSettings {
  ranks: number;
  /** Independent copies of those ranks behind one load balancer. Default: 1. */
  replicas?: number;
  /** The ranks share experts, so they begin and end every step together. */
  lockstep: boolean;
  maxSequences: number;
  maxBatchedTokens: number;
  kvTokens: number;
  /** Cache that a running sequence takes whatever its length, counted in tokens. */
  kvTokensPerSequence: number;
  /** The longest request, prompt and output together. */
  maxContext: number;
  prefixCache: boolean;
  /** A step that computes prompts makes no other tokens, as SGLang schedules. Default: they share steps. */
  prefillAlone?: boolean;
  /** Prompts arrive with their KV already computed. */
  decodeOnly: boolean;
}

export interface SimulatedEngine {
  settings: SchedulerSettings;
  law: StepLaw;
}

/** Prompts are computed by one engine, and their KV cache is sent to another, which makes every token. */
export interface SplitEngine {
  prefill: SimulatedEngine;
  /** Its `decodeOnly` must be set. */
  decode: SimulatedEngine;
  transferMs(promptTokens: number): number;
}

/** Prompts of one family share the tokens of the leading `blocks` that they have in common. */
export interface SimulatedRequest {
  inputTokens: number;
  outputTokens: number;
  family: number;
  blocks: readonly number[];
}
