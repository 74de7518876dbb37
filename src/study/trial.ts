import type { Args, FlagValue } from '../spec/schema.js';
import type { TrialPlan } from './plan.js';
import type { Counts } from './counters.js';
import type { Probe } from './probe.js';

export type * from './plan.js';

export type Outcome = 'measured' | 'outraced' | 'infeasible' | 'launch_failed' | 'crashed' | 'canceled';

export type FailureKind =
  // Passing faults: a launch is tried again.
  | 'port_in_use'
  | 'gpu_busy'
  /** The host had no process, memory or file descriptor left to start the program with. */
  | 'host_busy'
  | 'nccl'
  | 'hang'
  // Lasting faults that another config may cure.
  | 'out_of_memory'
  | 'no_room_for_kv'
  | 'context_too_long'
  | 'illegal_config'
  // Lasting faults that only the user can cure, unless the search itself set the flag.
  | 'bad_flag'
  | 'model_not_found'
  | 'command_not_found'
  | 'missing_variable'
  | 'ready_timeout'
  /** The engine is up but does not complete a request. */
  | 'no_completion'
  /** It exited, and its log does not say why. */
  | 'exited'
  // Not the engine's doing.
  | 'measurement_broke'
  | 'operator_canceled'
  | 'study_stopped';

const PASSING_FAULTS: readonly FailureKind[] = ['port_in_use', 'gpu_busy', 'host_busy', 'nccl', 'hang'];

export function isPassingFault(kind: FailureKind): boolean {
  return PASSING_FAULTS.includes(kind);
}

export interface Failure {
  kind: FailureKind;
  message: string;
  /** The few lines of the engine's log that show the cause. */
  log_lines: string[];
  role?: string;
  /** The launch that failed had answered as healthy, so it crashed. */
  was_healthy?: boolean;
}

export type Bottleneck = 'ttft_prefill' | 'decode_tpot' | 'admission' | 'kv_memory' | 'unknown';

export interface Diagnosis {
  bottleneck: Bottleneck;
  evidence: string[];
}

export interface Score {
  request_rate: number;
  request_rate_per_gpu: number;
  pass_rate: number;
  /** How many requests it rests on. */
  requests: number;
  /** The top of the load range passed, so the config may carry more. */
  at_least: boolean;
  /** It rests on too few requests to be precise. */
  rough: boolean;
}

/** What the search makes of a trial that has ended. */
export interface Conclusion {
  outcome: Outcome;
  /** Set only for `measured`. */
  score: Score | null;
  /** For `outraced`: the score, per GPU, that it stays below. */
  below: number | null;
  diagnosis: Diagnosis | null;
}

/** One process as it was started. `env` holds only what the spec and redline set, with secrets by name. */
export interface LaunchedProcess {
  role: string;
  /** Set where the trial spans hosts. */
  host?: string;
  argv: string[];
  env: Record<string, string>;
  gpus: number[];
  /** On each of `gpus`, once ready. Null where it is not sampled. */
  free_memory_mib?: (number | null)[];
}

/** A setting that a role does not run with as it was asked to. */
export type Alteration = { role: string } & (
  | /** `effective` is null where the engine dropped it. */ {
      flag: string;
      asked: FlagValue;
      effective: FlagValue;
    }
  | /** The engine's own words for a change. */ { log_line: string }
);

/** A launch that reached its first real completion. */
export interface Launch {
  host: string;
  processes: LaunchedProcess[];
  ready_s: number;
  /** Per data-parallel rank, as the engine reports it. */
  kv_capacity_tokens: number | null;
  altered?: Alteration[];
  /** What was counted until it was ready. */
  counters?: Counts;
}

/** Where a result that this study did not measure comes from. */
export interface Origin {
  study: string;
  trial: number;
  measured_at: string;
  /** Fingerprint fields that differ from this study's. If any, the trial only guides the search. */
  differs: string[];
  note: string | null;
}

export interface Trial extends TrialPlan, Omit<Conclusion, 'outcome'> {
  /** From 1, within the study. */
  id: number;
  /** `config.args`, for readers of the results. */
  args: Args;
  /** Null while in flight. */
  outcome: Outcome | null;
  /** What it is doing or waiting for, in words. Null once ended. */
  phase: string | null;
  failure: Failure | null;
  /** The latest launch that became ready. */
  launch: Launch | null;
  /** Every host that it ran on, and so may have its logs. */
  hosts: string[];
  probes: Probe[];
  /** Leased seconds times GPUs. */
  gpu_seconds: number;
  started_at: string;
  ended_at: string | null;
  origin: Origin | null;
  /** Why it cannot win in spite of its score, such as an expectation that it missed. */
  disqualified?: string;
  /** Stopped with its study, so any score is only a lower bound. It goes on if the study does. */
  cut_short?: boolean;
  /** For an evaluation, each score by its name. */
  quality?: Record<string, number>;
}

export function newTrial(id: number, plan: TrialPlan, now: Date): Trial {
  return {
    id,
    ...plan,
    args: plan.config.args,
    outcome: null,
    phase: 'starting',
    score: null,
    below: null,
    diagnosis: null,
    failure: null,
    launch: null,
    hosts: [],
    probes: [],
    gpu_seconds: 0,
    started_at: now.toISOString(),
    ended_at: null,
    origin: null,
  };
}

/** Imported with another fingerprint: it may guide the search, but is never reported as measured here. */
export function isGuideOnly(trial: Trial): boolean {
  return trial.origin !== null && trial.origin.differs.length > 0;
}
