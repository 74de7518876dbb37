import type { Config } from './config.js';
import type { Pace } from './probe.js';
import type { WindowBounds } from './study.js';

/** Where a search of loads starts, and how closely it must find the highest passing one. */
export interface Aim {
  /** A `sampling_u`, or under `search.concurrency` a number of conversations. */
  start_u?: number;
  /** The start is an estimate, not a load at which this very config was measured. */
  guessed?: boolean;
  /** A pass near the limits is enough: no fail need bracket it. */
  coarse?: boolean;
}

export type Goal =
  /** The highest passing load. */
  | ({ kind: 'find_max' } & Aim)
  /** Beat this score, then find the highest passing load; or be outraced. */
  | ({ kind: 'race'; request_rate_per_gpu: number } & Aim)
  /** One load, to its end. */
  | { kind: 'fixed'; sampling_u: number; concurrency?: number };

export interface Measurement {
  window: WindowBounds;
  seed: number;
  goal: Goal;
  /** The pace that the config is expected to keep, for the lead-in until a probe has measured it. */
  pace?: Pace | null;
  /** The trial's score is that of its first window and of all `tuning` ones. `held_out` ones check a winner. */
  use?: 'tuning' | 'held_out';
}

/** What the twin said of a config before it was measured. Never a result. */
export interface Prediction {
  request_rate_per_gpu: number;
  /** The standard error that it allowed itself, as the logarithm of a ratio. */
  spread: number;
  /** For a confirmation: how much its scores differed between samples of the traffic, in the same unit. */
  scatter?: number;
}

export type TrialPurpose = 'baseline' | 'search' | 'manual' | 'confirmation';

/** One config to launch once, and what to measure on it. */
export interface TrialPlan {
  purpose: TrialPurpose;
  /** Why it was proposed, in words. */
  reason: string;
  config: Config;
  /** Of all roles and replicas. */
  gpus: number;
  /** No other trial may share its host. */
  alone: boolean;
  measurements: Measurement[];
  /** For a confirmation, the trial whose config it measures again. */
  confirms?: number;
  predicted?: Prediction;
}
