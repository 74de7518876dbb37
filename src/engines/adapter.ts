import type { Args, EngineKind, FlagValue, RequestMode, Spec } from '../spec/schema.js';
import type { Space } from '../study/config.js';
import type { Hardware, ModelShape, WindowFacts } from '../study/study.js';
import type { FailureKind } from '../study/trial.js';

/** What a flag means, in words that the search and the twin understand for every engine. */
export type Concept =
  | 'tensor_parallel'
  | 'data_parallel'
  | 'pipeline_parallel'
  | 'expert_parallel'
  | 'max_sequences'
  | 'max_batched_tokens'
  | 'memory_fraction'
  | 'max_context'
  | 'prefix_cache';

/** What defaults and legality depend on. A `Study` is one. */
export interface Setting {
  hardware: Hardware;
  model: ModelShape | null;
  /** What the user wrote, where it matters that they wrote it. */
  spec?: Pick<Spec, 'hardware' | 'engine'>;
  /** The traffic that must fit. */
  trace?: { windows: WindowFacts[] };
}

/** What one process is started with, beyond its flags. */
export interface LaunchContext {
  /** `model.id`. */
  model: string;
  /** `model.config`. */
  modelConfig: string | null;
  /** Null leaves the engine's own default. */
  port: number | null;
  requestMode: RequestMode;
  readyTimeoutS: number;
}

/** One reading of the engine's metrics. Null: not reported. Counts are summed over ranks. */
export interface EngineSnapshot {
  running: number | null;
  /** On the busiest data-parallel rank. */
  runningPerRank: number | null;
  waiting: number | null;
  /** From 0 to 1, on the fullest rank. */
  kvUsage: number | null;
  preemptionsTotal: number | null;
  /** Any counter that grows with each step of the engine. */
  workTotal: number | null;
  queueTime: { sumS: number; count: number } | null;
  prefillTime: { sumS: number; count: number } | null;
}

export interface MetricSample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

/** A log line that names the cause of a failure. */
export interface FailureSign {
  pattern: RegExp;
  kind: FailureKind;
}

/** All that redline knows about one engine. Adapters are pure: hosts do the I/O. */
export interface EngineAdapter {
  kind: EngineKind;
  /** The program, unless `engine.command` replaces it. */
  program: string[];
  requestModes: readonly RequestMode[];

  /** One spelling for a flag and its value: `-tp` and `tensor_parallel_size` become `tensor-parallel-size`. */
  canonical(flag: string, value: FlagValue): [string, FlagValue];
  /** The canonical flag of each concept that this engine has. */
  flags: Partial<Record<Concept, string>>;
  /** What the engine uses for flags that are left out, as far as known. */
  defaults(args: Args, setting: Setting): Args;
  /** Defaults that a baseline must spell out, as the engine would change them when the search sets another flag. */
  pins?(baseline: Args): Args;
  /** The GPUs that one process takes. */
  gpus(args: Args, setting: Setting): number;
  /** Every reason why these flags cannot start; empty if none is known. */
  illegal(args: Args, setting: Setting): string[];
  /** The most tokens, input plus output, that one request may have. Null if unknown. */
  contextTokens(args: Args, setting: Setting): number | null;
  /** A sound space around the baseline, without knobs that change the model's answers or its context. */
  defaultSpace(baseline: Args, setting: Setting, traffic: WindowFacts): Space;

  /** What follows the program, and the variables that the engine needs. The user's own flags win. */
  launch(args: Args, context: LaunchContext): { argv: string[]; env: Record<string, string> };
  /** What precedes every path of the API. */
  basePath?(args: Args): string;
  /** The model name that requests must carry. */
  servedName(args: Args, model: string): string;
  /** Flags whose values are secrets. The first is the key that requests must carry. */
  secretFlags: readonly string[];
  /** The variable that can hold that key instead. */
  apiKeyVariable: string;
  /** Whether a connection may be reused for another request. */
  keepAlive: boolean;

  /** What follows the program to make it print its version, and how to read what it prints. */
  version: { argv: string[]; read(output: string): { version: string; commit: string | null } | null };
  /** The Python package that it is installed as, whose version can be read without the slow import. */
  pythonPackage?: string;
  metrics: { path: string; read(samples: MetricSample[]): EngineSnapshot };
  /** In order of precedence. */
  failureSigns: readonly FailureSign[];
  /** A log line after which the engine is dead, even if a script around it lives on. */
  deathSign: RegExp;
  /** The KV capacity per data-parallel rank, if this log line states it. */
  kvCapacityTokens(logLine: string): number | null;
}
