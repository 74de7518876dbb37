import { REQUEST_MODES } from '../../spec/schema.js';
import type { EngineAdapter, EngineSnapshot, FailureSign, MetricSample } from '../adapter.js';
import { productOf, wordOf } from '../flags.js';
import { durationsOf, highestOf, totalOf } from '../prometheus.js';
import { BAD_FLAG, MODEL_NOT_FOUND, PORT_IN_USE } from '../signs.js';
import {
  ATTENTION_DP,
  canonical,
  CHUNKED,
  CONTEXT,
  EP,
  FILE,
  MEMORY,
  PP,
  PREFIX_CACHE,
  SEQS,
  spread,
  TOKENS,
  TP,
} from './flags.js';
import { launch, router } from './launch.js';
import { contextTokens, defaults, defaultSpace, GPU_FLAGS, illegal, layout } from './rules.js';

const FAILURE_SIGNS: FailureSign[] = [
  {
    kind: 'out_of_memory',
    pattern: /Executor creation failed due to insufficient GPU memory|out of memory|OutOfMemoryError/i,
  },
  PORT_IN_USE,
  { kind: 'port_in_use', pattern: /Failed to bind socket/ },
  BAD_FLAG,
  {
    kind: 'bad_flag',
    pattern: /No such option|Invalid value for '|Extra inputs are not permitted|LLM got invalid argument/,
  },
  { kind: 'illegal_config', pattern: /must equal to moe_world_size/ },
  MODEL_NOT_FOUND,
  { kind: 'command_not_found', pattern: /No module named '?(tensorrt_llm|dynamo)'?(\)|$)/ },
  { kind: 'nccl', pattern: /NCCL error/ },
];

function readMetrics(samples: MetricSample[]): EngineSnapshot {
  return {
    running: totalOf(samples, 'trtllm_num_requests_running'),
    runningPerRank: highestOf(samples, 'trtllm_num_requests_running'),
    waiting: totalOf(samples, 'trtllm_num_requests_waiting'),
    kvUsage: highestOf(samples, 'trtllm_kv_cache_utilization'),
    preemptionsTotal: null,
    // Its counters grow only as requests end, so long replies would look like a hang.
    workTotal: null,
    queueTime: durationsOf(samples, 'trtllm_request_queue_time_seconds'),
    prefillTime: durationsOf(samples, 'trtllm_request_prefill_time_seconds'),
  };
}

function readVersion(output: string): { version: string; commit: null } | null {
  const version = /^(?:.*TensorRT.LLM version: )?(\d+\.\d+[\w.+-]*)\s*$/m.exec(output)?.[1];
  return version ? { version, commit: null } : null;
}

export const trtllm: EngineAdapter = {
  kind: 'trtllm',
  program: ['trtllm-serve'],
  requestModes: REQUEST_MODES,

  canonical,
  spread,
  flags: {
    tensor_parallel: TP,
    pipeline_parallel: PP,
    expert_parallel: EP,
    max_sequences: SEQS,
    max_batched_tokens: TOKENS,
    memory_fraction: MEMORY,
    max_context: CONTEXT,
    prefix_cache: PREFIX_CACHE,
  },
  defaults,
  gpus: (args) => productOf(args, GPU_FLAGS),
  gpuFlags: GPU_FLAGS,
  fileFlag: FILE,
  layout,
  illegal,
  contextTokens,
  defaultSpace,
  tunedFlags: [TP, EP, ATTENTION_DP, SEQS, TOKENS, CHUNKED, MEMORY, PREFIX_CACHE],

  launch,
  splits: true,
  router,
  // Only the router marks a request as one whose prompt is already computed.
  needsRouter: (mode) => mode === 'decode_only',
  servedName: (args, model) => wordOf(args['served-model-name'] ?? args.model ?? model),
  secretFlags: ['api-key'],
  apiKeyVariable: 'TRTLLM_API_KEY',
  keepAlive: true,

  version: { argv: ['--help'], read: readVersion },
  pythonPackage: 'tensorrt_llm',
  // Its `/metrics` is JSON, and reading that consumes the records.
  metrics: { path: '/prometheus/metrics', read: readMetrics },
  readBack: {
    pages: {},
    changeSign: /using default_max_tokens instead|override_engine_args will replace/,
  },
  failureSigns: FAILURE_SIGNS,
  deathSign: /Executor creation failed|^Error: No such option|: error: (unrecognized arguments|argument )/,
  kvCapacityTokens(line) {
    const tokens = /for max tokens in paged KV cache \((\d+)\)/.exec(line)?.[1];
    return tokens ? Number(tokens) : null;
  },
};
