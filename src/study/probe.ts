import type { WindowBounds } from './study.js';

/** When a probe may end before its window does. */
export type EarlyStop =
  | 'never'
  /** Once it cannot pass. */
  | 'hopeless'
  /** Once its misses are significantly above the allowance, so that a lost race is clearly lost. */
  | 'clear_fail';

/** One replay of a window at one load. */
export interface ProbePlan {
  /** Which of the trial's measurements it serves. */
  measurement: number;
  window: WindowBounds;
  /** Chooses the sample of conversations. */
  seed: number;
  sampling_u: number;
  /** If set, the load is this many conversations at once, each followed by the next, and `sampling_u` is 1. */
  concurrency?: number;
  early_stop: EarlyStop;
  /** The engine's last measured pace, from which the steady-state lead-in is built. Null: the warm-up's. */
  pace: Pace | null;
}

export interface Pace {
  ttft_ms: number;
  tpot_ms: number;
}

export interface Percentiles {
  p50: number;
  p95: number;
  p99: number;
}

/** Why requests missed. One request can miss in several ways. */
export interface Misses {
  ttft: number;
  tpot: number;
  /** An HTTP error, an error event or a broken stream. */
  error: number;
  /** A reply or a prompt that did not have the planned length. */
  short: number;
  /** No first token, or no more tokens, by the end of the bounded drain, with no limit to blame. */
  timeout: number;
  /** These three are absent while they are 0. */
  e2e?: number;
  stall?: number;
  /** Later turns that an engine within the SLO would have been sent in time, and this one never was. */
  unsent?: number;
}

/** What one replay observed, over its judged requests. Latency counts from the scheduled time. */
export interface Tally {
  /** Requests scheduled in the whole window, also when the probe stopped before sending them all. */
  requests: number;
  /** Later turns that replies within the SLO pushed past the probe's end. They are not among `requests`. */
  deferred?: number;
  passed: number;
  /** Requests that an early stop left undecided count as neither passed nor missed. */
  missed: number;
  misses: Misses;
  /** The requests that became due within the window, over its replayed length. */
  request_rate: number;
  ended: 'complete' | 'stopped_early' | 'engine_died';
  /** Wall time, lead-in and drain included. */
  elapsed_s: number;
  ttft_ms: Percentiles | null;
  tpot_ms: Percentiles | null;
  /** These two are measured only under such a limit. */
  e2e_ms?: Percentiles | null;
  stall_ms?: Percentiles | null;
  send_lag_ms: Percentiles | null;
  /** Latency over its limit at the SLO's pass-rate quantile: 1 is exactly at the limit. Null with no such limit. */
  pressure: { ttft: number | null; tpot: number | null; e2e?: number | null; stall?: number | null };
  /** The share of the window in which some request had waited 5 s or more for its first token. */
  behind_share: number;
  /** In a short window, the wait that was left standing at its end, as a share of it. Otherwise 0. */
  backlog_share: number;
  /** What the client's own lateness could explain: how many of `missed`, and the engine's falling behind. */
  excused: { misses: number; behind: boolean };
  /** Replies that ended without `usage`, so that their lengths are estimates. */
  estimated: number;
  input_tokens: number;
  output_tokens: number;
  /** What the replies that were still running at the end had yet to make. */
  unfinished_tokens?: number;
  /** Null if the engine does not report it. */
  cached_tokens: number | null;
  /** The commonest errors, at most three. */
  errors: { message: string; count: number }[];
}

/** The engine's own metrics over a probe. Null: it does not report that figure. */
export interface EngineLoad {
  running_mean: number | null;
  /** The most requests running at once on one data-parallel rank. */
  running_peak: number | null;
  waiting_mean: number | null;
  kv_usage_peak: number | null;
  preemptions: number | null;
  /** Mean seconds per request. */
  queue_s: number | null;
  prefill_s: number | null;
}

/** One GPU over a probe. */
export interface GpuUsage {
  gpu: number;
  role: string;
  /** Set where the trial spans hosts. */
  host?: string;
  util_pct: number | null;
  peak_memory_mib: number | null;
  mean_power_w: number | null;
  joules_per_output_token: number | null;
}

/** A probe that has run but is not yet judged. */
export interface Observation extends ProbePlan, Tally {
  /** From 1, within the trial. */
  number: number;
  started_at: string;
  host: string;
  engine: EngineLoad | null;
  gpus: GpuUsage[];
  counters?: import('./counters.js').Counts;
}

export type Verdict = 'pass' | 'fail' | 'void';

export interface Judgement {
  verdict: Verdict;
  /** Why it failed or is void, in words. Null for a pass. */
  reason: string | null;
  /** Passed over decided requests; over all of them when the probe ran to its end. */
  pass_rate: number;
  /** The 95% Wilson interval. */
  pass_rate_interval: [number, number];
}

export interface Probe extends Observation, Judgement {}
