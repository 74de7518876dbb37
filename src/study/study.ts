import type { Spec } from '../spec/schema.js';
import type { TrafficSketch } from '../twin/sketch.js';
import type { Config, Space } from './config.js';
import type { Trial } from './trial.js';

// The types in this folder travel through Temporal and are stored as they are: plain JSON, snake_case keys.

/** The GPU kind of the virtual GPUs that `sim` runs on. */
export const SIM_GPU_KIND = 'sim';
/** The GPU kind of a host with no GPU, which counts as having one. */
export const CPU_GPU_KIND = 'cpu';

export interface Hardware {
  /** The GPU's name, such as `NVIDIA H100 80GB HBM3`. */
  gpu_kind: string;
  gpu_memory_mib: number | null;
  /** The most GPUs that one trial may take. */
  gpus: number;
  /** The GPUs of the largest host, where that is fewer: a larger trial then spans hosts. */
  host_gpus?: number;
}

/** A stretch of the trace, in the trace's own seconds from its first request. */
export interface WindowBounds {
  start_s: number;
  duration_s: number;
  /** Set where it is of another file than the study's own trace. */
  file?: { path: string; sha256: string };
}

/** A window as it is replayed at `sampling_u` 1: after `time_scale`, `length_scale` and the request mode. */
export interface WindowFacts extends WindowBounds {
  replay_s: number;
  requests: number;
  conversations: number;
  mean_input_tokens: number;
  mean_output_tokens: number;
  /** Input plus output of the longest request. */
  max_total_tokens: number;
  /** The share of prompt tokens that an earlier prompt also began with. */
  prefix_reuse: number;
}

/** A model's `config.json`, as far as legality, memory and speed depend on it. */
export interface ModelShape {
  layers: number;
  hidden_size: number;
  attention_heads: number;
  kv_heads: number;
  head_dim: number;
  vocab_size: number;
  max_context: number | null;
  /** The width of a dense MLP. */
  intermediate_size: number;
  tied_embeddings: boolean;
  /** Null for a dense model. `layers` have experts in place of a dense MLP; every token also runs `shared_width`. */
  experts: { count: number; per_token: number; width: number; shared_width: number; layers: number } | null;
  /** Multi-head latent attention (MLA); null for other kinds. A `query_rank` or `index_dim` of 0 is none. */
  latent: {
    kv_rank: number;
    query_rank: number;
    rope_dim: number;
    nope_dim: number;
    value_dim: number;
    index_dim: number;
  } | null;
  /** What the layers remember of a request. Null for an architecture that fits no rule. */
  cache: {
    full_layers: number;
    sliding_layers: number;
    sliding_window: number;
    /** The fixed state of all linear-attention layers, for one request. */
    state_bytes: number;
  } | null;
  /** With quantization scales. Embeddings always take 2. */
  bytes_per_parameter: { attention: number; mlp: number };
  /** The block size of block-quantized weights. */
  quantization_block: number | null;
}

export interface EngineBuild {
  version: string | null;
  /** What tells this build from a patched one: `engine.revision`, a commit or a digest. Null if nothing does. */
  revision: string | null;
  /** A digest of the wrapper scripts and config files that a launch reads, if there are any. */
  files?: string | null;
}

/** A spec with everything that it leaves open frozen, once, by the study's first activity on a host. */
export interface Study {
  spec: Spec;
  baseline: Config;
  space: Space;
  hardware: Hardware;
  engine: EngineBuild;
  /** Null when the model's `config.json` was not found. */
  model: ModelShape | null;
  /** Tells one model under this id from another: a hub revision, or a digest of its files. Null if unknown. */
  model_revision: string | null;
  trace: {
    sha256: string;
    format: string;
    /** The windows that the search tunes on. */
    windows: WindowFacts[];
    /** Other stretches of the trace, as long as those, kept for confirmation. */
    held_out: WindowFacts[];
  };
  /** What resolving assumed or changed, in words. */
  notes: string[];
}

export type StudyStatus = 'running' | 'completed' | 'no_feasible_config' | 'canceled' | 'failed';

export interface Budget {
  max_trials: number;
  max_gpu_hours?: number;
  max_duration?: number;
}

/** All that the search may know. Trials in flight are those with no outcome. */
export interface History {
  study: Study;
  trials: Trial[];
  /** The spec's budget, with what operators have added. */
  budget: Budget;
  /** Seconds that the study has run. */
  elapsed_s: number;
  /** One for each tuning window. Without it there is no twin, and the search moves by diagnosis. */
  traffic?: TrafficSketch[];
}
