import type { Args } from '../spec/schema.js';
import type { Config, KnobChange } from './config.js';
import type { History, StudyStatus, WindowBounds } from './study.js';
import type { Score, TrialPlan } from './trial.js';

export const RESULT_FORMAT = 1;

/** The search's next step. */
export type Decision =
  | { kind: 'launch'; plan: TrialPlan }
  /** Nothing more until a trial in flight ends. */
  | { kind: 'wait' }
  /** `failed`: the baseline has a fault that no move can cure. */
  | { kind: 'stop'; reason: string; failed: boolean };

/** A config with the score to report for it. */
export interface Ranked extends Score {
  trial: number;
  args: Args;
  config: Config;
  gpus: number;
  /** The score comes from a fresh launch and sample, not from the probe that chose it. */
  confirmed: boolean;
  /** Where `request_rate_per_gpu` is likely to lie. */
  interval: [number, number];
  /** The launch command for a shell, one line per process. */
  command: string;
}

/** What a history says to deploy. */
export interface Answer {
  best: Ranked | null;
  baseline: Ranked | null;
  /** Best over baseline, per GPU. */
  gain: { ratio: number; interval: [number, number]; within_noise: boolean } | null;
  /** That gain on windows that the search never saw. Absent if none was measured. */
  held_out?: { window: WindowBounds; ratio: number }[];
  /** From the baseline to the best. */
  changes: KnobChange[];
  /** What a reader should still doubt, in words. */
  doubts: string[];
}

/** What a study workflow carries through continue-as-new, and restores from the store. */
export interface StudyState extends History {
  status: StudyStatus;
  stop_reason: string | null;
  paused: boolean;
  /** An operator asked to end with the best so far. */
  finishing: boolean;
  /** Operators' proposals that have not started yet. */
  queued: TrialPlan[];
  /** What happened besides trials, in words: reuse, near misses, operators' commands. */
  notes: string[];
  started_at: string;
  ended_at: string | null;
}

/** `summary.json`, the workflow's result and the answer to its `status` query. Every report is drawn from it. */
export interface StudyResult extends StudyState, Answer {
  format: typeof RESULT_FORMAT;
  name: string;
  /** The engine is `sim`: no figure here was measured on real hardware. */
  simulated: boolean;
  /** Spent by this study; reused trials cost none. */
  gpu_seconds: number;
}
