import { REQUEST_MODES } from '../../spec/schema.js';
import type { EngineAdapter, EngineSnapshot, FailureSign, MetricSample } from '../adapter.js';
import { productOf, wordOf } from '../flags.js';
import { durationsOf, highestOf, totalOf } from '../prometheus.js';
import { BAD_FLAG, MODEL_NOT_FOUND, PORT_IN_USE } from '../signs.js';
import { canonical, CONTEXT, DP, EP, MEMORY, PP, PREFIX_CACHE, SEQS, TOKENS, TP } from './flags.js';
import { launch, router } from './launch.js';
import { readBack } from './read-back.js';
import { contextTokens, defaults, defaultSpace, GPU_FLAGS, hostCounts, illegal, layout } from './rules.js';

const FAILURE_SIGNS: FailureSign[] = [
  { kind: 'gpu_busy', pattern: /is less than desired GPU memory utilization|Error in memory profiling/ },
  // In a container PyTorch takes its own process for another, and then has no "this process".
  { kind: 'gpu_busy', pattern: /out of memory.*Process \d+ has [\d.]+ GiB memory in use.*this process has/ },
  { kind: 'no_room_for_kv', pattern: /No available memory for the cache blocks/ },
  { kind: 'context_too_long', pattern: /larger than the available KV cache memory/ },
  { kind: 'out_of_memory', pattern: /out of memory|OutOfMemoryError|not enough GPU memory/i },
  PORT_IN_USE,
  BAD_FLAG,
  {
    kind: 'illegal_config',
    pattern:
      /must be divisible by tensor parallel size|not divisible by weight quantization|Number of experts in the model must be greater than 0|Pipeline parallelism is not supported|must be greater than or equal to max_num_seqs|is smaller than max_model_len|Error.*greater than the derived max_model_len|is larger than the number of available GPUs/,
  },
  MODEL_NOT_FOUND,
  { kind: 'command_not_found', pattern: /No module named '?vllm'?(\)|$)/ },
  { kind: 'nccl', pattern: /NCCL error/ },
  { kind: 'hang', pattern: /Timed out waiting for engine core|RPC call to .* timed out/ },
];

function readMetrics(samples: MetricSample[]): EngineSnapshot {
  return {
    running: totalOf(samples, 'vllm:num_requests_running'),
    runningPerRank: highestOf(samples, 'vllm:num_requests_running'),
    waiting: totalOf(samples, 'vllm:num_requests_waiting'),
    kvUsage:
      highestOf(samples, 'vllm:kv_cache_usage_perc') ?? highestOf(samples, 'vllm:gpu_cache_usage_perc'),
    preemptionsTotal: totalOf(samples, 'vllm:num_preemptions_total'),
    workTotal:
      totalOf(samples, 'vllm:iteration_tokens_total_count') ??
      totalOf(samples, 'vllm:generation_tokens_total'),
    queueTime: durationsOf(samples, 'vllm:request_queue_time_seconds'),
    prefillTime: durationsOf(samples, 'vllm:request_prefill_time_seconds'),
  };
}

/** The version is a line of its own among log lines; a development build ends in `+g` and its commit. */
function readVersion(output: string): { version: string; commit: string | null } | null {
  const version = /^(?:vllm\s+)?v?(\d+\.\d+[\w.+-]*)\s*$/im.exec(output)?.[1];
  if (!version) return null;
  return { version, commit: /\+g([0-9a-f]{7,}(?:\.d\d+)?)/.exec(version)?.[1] ?? null };
}

export const vllm: EngineAdapter = {
  kind: 'vllm',
  program: ['vllm', 'serve'],
  requestModes: REQUEST_MODES,

  canonical,
  flags: {
    tensor_parallel: TP,
    data_parallel: DP,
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
  hostCounts,
  fileFlag: 'config',
  layout,
  illegal,
  contextTokens,
  defaultSpace,
  tunedFlags: [TP, DP, EP, SEQS, TOKENS, MEMORY, PREFIX_CACHE],

  launch,
  splits: true,
  router,
  servedName: (args, model) => wordOf([args['served-model-name']].flat()[0] ?? args.model ?? model),
  secretFlags: ['api-key', 'hf-token'],
  apiKeyVariable: 'VLLM_API_KEY',
  keepAlive: true,

  version: { argv: ['--version'], read: readVersion },
  pythonPackage: 'vllm',
  metrics: { path: '/metrics', read: readMetrics },
  readBack,
  failureSigns: FAILURE_SIGNS,
  deathSign: /Engine core initialization failed|EngineDeadError|: error: (unrecognized arguments|argument )/,
  kvCapacityTokens(line) {
    const tokens = /\bKV cache size: ([\d,]+) tokens/.exec(line)?.[1];
    return tokens ? Number(tokens.replaceAll(',', '')) : null;
  },
};
