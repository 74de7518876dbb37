import type { Config } from './config.js';
import type { Pace } from './probe.js';
import type { WindowBounds } from './study.js';

export type Goal =
  /** The highest passing load, starting near `start_u` if given. */
  | { kind: 'find_max'; start_u?: number }
  /** Beat this score, then find the highest passing load; or be outraced. */
  | { kind: 'race'; request_rate_per_gpu: number; start_u?: number }
  /** One load, to its end. */
  | { kind: 'fixed'; sampling_u: number; concurrency?: number };

export interface Measurement {
  window: WindowBounds;
  seed: number;
  goal: Goal;
  /** The pace that the config is expected to keep, for the lead-in until a probe has measured it. */
  pace?: Pace | null;
}

/** What the twin said of a config before it was measured. Never a result. */
export interface Prediction {
  request_rate_per_gpu: number;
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
