import type { Slo } from '../spec/schema.js';

/** The limit of the first step that covers this prompt length. Null if none does. */
export function ttftLimitMs(slo: Slo, inputTokens: number): number | null {
  if (!Array.isArray(slo.ttft_ms)) return slo.ttft_ms ?? null;
  return slo.ttft_ms.find((step) => inputTokens <= (step.max_input_tokens ?? Infinity))?.limit ?? null;
}

export function hasLimits(slo: Slo): boolean {
  return (slo.ttft_ms ?? slo.tpot_ms ?? slo.e2e_ms ?? slo.max_stall_ms) !== undefined;
}

/** The most misses among this many requests that still meet the pass rate. */
export function allowedMisses(slo: Slo, requests: number): number {
  // The nudge undoes binary rounding: 1 - 0.9 is a little under 0.1.
  return Math.floor(requests * (1 - slo.pass_rate) + 1e-9);
}
