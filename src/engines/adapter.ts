import type { Args, EngineKind, FlagValue, RequestMode, Spec } from '../spec/schema.js';
import type { RoleName, Space } from '../study/config.js';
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
  spec?: Pick<Spec, 'hardware' | 'engine'> & Partial<Pick<Spec, 'trace'>>;
  /** The traffic that must fit. */
  trace?: { windows: WindowFacts[] };
}

/**
 * How one process really lies on its GPUs, whatever its flags are called: `tp`, `dp` and `pp` multiply to its GPUs,
 * context parallelism aside. SGLang's TP 8 with DP attention 2 is `tp` 4 and `dp` 2 here, as in vLLM.
 */
export interface Layout {
  /** The GPUs that attention is cut over, within one rank. */
  tp: number;
  /** Ranks, each with a scheduler and a KV cache of its own. */
  dp: number;
  pp: number;
  /** The GPUs of one stage that hold one copy of the experts. The ranks among them step together. */
  expertGpus: number;
  /** Into how many sets of whole experts that copy is divided. With 1, every expert is sliced over all of them. */
  ep: number;
  /** For each rank. Null: unlimited, or unknown. */
  maxSequences: number | null;
  maxBatchedTokens: number | null;
  /** A share of the GPU for `all` that the engine holds, or for weights and KV; or of what weights leave, for `kv`. */
  memory: { fraction: number; covers: 'all' | 'weights_and_kv' | 'kv' } | null;
  kvElementBytes: number;
  prefixCache: boolean;
}

/** Where a process listens. Plain data, so that hosts can tell each other. */
export interface Endpoint {
  /** The address that it binds. */
  host: string;
  port: number;
  /** For KV transfer, or a router's metrics. */
  side_port: number;
  /** Where the other processes reach it. */
  url: string;
}

/** A process's place in a launch on several hosts. */
export interface Node {
  /** Where other hosts reach this one. */
  address: string;
  /** Among the `count` hosts that the process spans. */
  rank: number;
  count: number;
  /** Rank 0, and the port on which the others meet it. */
  head: { address: string; port: number; sidePort: number };
}

/** What one process is started with, beyond its flags. */
export interface LaunchContext {
  /** `model.id`. */
  model: string;
  /** `model.config`. */
  modelConfig: string | null;
  role: RoleName;
  host: string;
  /** Null leaves the engine's own default. */
  port: number | null;
  sidePort: number;
  /** Only in a launch on several hosts. */
  node?: Node;
  /** Every process but the router. */
  workers: (Endpoint & { role: RoleName })[];
  /** Where the trial's files go. */
  folder: string;
  /** Where this process's `options` are written. */
  optionsPath: string;
  requestMode: RequestMode;
  readyTimeoutS: number;
}

/** What follows a program, and what it needs besides. */
export interface Invocation {
  argv: string[];
  env: Record<string, string>;
  /** A YAML file to write at `optionsPath`: `data`, over the user's own file `base`. */
  options?: { base: string | null; data: Record<string, unknown> };
}

/** An engine's own router. */
export interface Router extends Invocation {
  program: string[];
  /** It knows all its workers once each of these pages answers with JSON that passes. */
  readyWhen?: Record<string, (page: unknown) => boolean>;
}

/** Where an engine tells what it really runs with, as canonical flags. */
export interface ReadBack {
  /** By path; each reader gets the page's text. */
  pages: Record<string, (text: string) => Args>;
  inLog?(line: string): Args;
  /** A log line that says that a setting was changed or dropped. */
  changeSign: RegExp;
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
  /** Breaks a map of options up into one flag each, where the engine reads them so. */
  spread?(flag: string, value: FlagValue): [string, FlagValue][];
  /** The canonical flag of each concept that this engine has. Its value may count otherwise: see `layout`. */
  flags: Partial<Record<Concept, string>>;
  /** What the engine uses for flags that are left out, as far as known. */
  defaults(args: Args, setting: Setting): Args;
  /** Defaults that a baseline must spell out, as the engine would change them when the search sets another flag. */
  pins?(baseline: Args): Args;
  /** The GPUs that one process takes. */
  gpus(args: Args, setting: Setting): number;
  /** The flags that `gpus` depends on. */
  gpuFlags: readonly string[];
  /** Over how many hosts one process can lie in equal shares, ascending. Without this, it needs a single host. */
  hostCounts?(args: Args): number[];
  /** Its processes find each other through files, so all its roles need one host. */
  sharesFiles?: boolean;
  /** The flag that names a YAML file with more flags. */
  fileFlag?: string;
  layout(args: Args, setting: Setting): Layout;
  /** Every reason why these flags cannot start; empty if none is known. */
  illegal(args: Args, setting: Setting): string[];
  /** The most tokens, input plus output, that one request may have. Null if unknown. */
  contextTokens(args: Args, setting: Setting, role?: RoleName): number | null;
  /** A sound space around the baseline, without knobs that change the model's answers or its context. */
  defaultSpace(baseline: Args, setting: Setting, traffic: WindowFacts): Space;
  /** Every flag that a default space can hold. */
  tunedFlags: readonly string[];

  /** What follows the program, and the variables that the engine needs. The user's own flags win. */
  launch(args: Args, context: LaunchContext): Invocation;
  /** Whether prefill and decode can run as roles of their own. */
  splits: boolean;
  /** The flag with which a user pins `sidePort`. */
  sidePortFlag?: string;
  /** The router for `context.workers`, given the router role's own flags. Null if the engine has none for them. */
  router(args: Args, context: LaunchContext): Router | null;
  /** Its workers announce themselves to the router once loaded, and their own health checks do not tell. */
  workersRegister?: boolean;
  /** Whether even a single server takes its requests through a router. */
  needsRouter?(mode: RequestMode): boolean;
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
  /** Fields that its requests need. Other servers may refuse them. */
  requestFields?: Record<string, unknown>;
  /** Its `owned_by` in `/v1/models`, where that tells it from other servers. */
  modelOwner?: string;
  /** The request that ends all others, for an engine that may go on with those that were closed. */
  abortAll?: { path: string; body: object };

  /** What follows the program to make it print its version, and how to read what it prints. */
  version: { argv: string[]; read(output: string): { version: string; commit: string | null } | null };
  /** The Python package that it is installed as, whose version can be read without the slow import. */
  pythonPackage?: string;
  metrics: { path: string; read(samples: MetricSample[]): EngineSnapshot };
  readBack: ReadBack;
  /** In order of precedence. */
  failureSigns: readonly FailureSign[];
  /** A log line after which the engine is dead, even if a script around it lives on. */
  deathSign: RegExp;
  /** The KV capacity per data-parallel rank, if this log line states it. */
  kvCapacityTokens(logLine: string): number | null;
}
