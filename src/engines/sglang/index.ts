import { type Args, REQUEST_MODES } from '../../spec/schema.js';
import { sum } from '../../support/numbers.js';
import { valueAt } from '../../support/plain-data.js';
import type { EngineAdapter, EngineSnapshot, FailureSign, MetricSample } from '../adapter.js';
import { wordOf } from '../flags.js';
import { durationsOf, highestOf, perRank, totalOf } from '../prometheus.js';
import { listedIn } from '../routers.js';
import { BAD_FLAG, MODEL_NOT_FOUND, PORT_IN_USE } from '../signs.js';
import {
  ATTENTION_DP,
  canonical,
  CHUNK,
  CONTEXT,
  DP,
  DP_ATTENTION,
  EP,
  MEMORY,
  MIXED,
  MODEL,
  NO_CACHE,
  PP,
  SEQS,
  TP,
} from './flags.js';
import { launch, router } from './launch.js';
import {
  attentionRanks,
  contextTokens,
  defaults,
  defaultSpace,
  gpus,
  hostCounts,
  illegal,
  layout,
} from './rules.js';

const FAILURE_SIGNS: FailureSign[] = [
  { kind: 'gpu_busy', pattern: /The memory capacity is unbalanced/ },
  {
    kind: 'no_room_for_kv',
    pattern: /Not enough memory\. Please try to increase|leave no GPU memory for the KV cache/,
  },
  {
    kind: 'out_of_memory',
    pattern:
      /out of memory|OutOfMemoryError|Capture (prefill )?cuda graph failed|even after retracting all other/i,
  },
  PORT_IN_USE,
  { kind: 'port_in_use', pattern: /is not available in \d|Port is already in use/ },
  BAD_FLAG,
  { kind: 'bad_flag', pattern: /was removed in SGLang/ },
  {
    kind: 'illegal_config',
    pattern:
      /For quantized MoE models|not divisible by weight quantization|must be divisible by (ep_size|page_size)|Error.*greater than the derived context_length|divisible by number of nodes/,
  },
  MODEL_NOT_FOUND,
  { kind: 'command_not_found', pattern: /No module named '?sglang(_router)?'?(\)|$)/ },
  { kind: 'nccl', pattern: /NCCL error/ },
  { kind: 'hang', pattern: /watchdog timeout/i },
];

/** With prefill and decode split, requests also wait for their peer, for room and for their KV. */
const QUEUES = [
  'queue',
  'prefill_bootstrap_queue',
  'prefill_inflight_queue',
  'decode_prealloc_queue',
  'decode_transfer_queue',
];

function readMetrics(given: MetricSample[]): EngineSnapshot {
  const samples = given.map((sample) => ({ ...sample, name: sample.name.replace(/^sglang[:_]/, '') }));
  const running = perRank(samples, 'num_running_reqs', 'dp_rank');
  const waiting = QUEUES.flatMap((queue) => perRank(samples, `num_${queue}_reqs`, 'dp_rank'));
  return {
    running: running.length > 0 ? sum(running) : null,
    runningPerRank: highestOf(samples, 'num_running_reqs'),
    waiting: waiting.length > 0 ? sum(waiting) : null,
    kvUsage: highestOf(samples, 'token_usage'),
    preemptionsTotal: totalOf(samples, 'num_retracted_requests_total'),
    // `generation_tokens_total` grows only as requests end, so long replies would look like a hang.
    workTotal: totalOf(samples, 'realtime_tokens_total'),
    queueTime: durationsOf(samples, 'queue_time_seconds'),
    prefillTime: null,
  };
}

/** Every flag as the engine resolved it, and the limits that it lowered to fit its memory. */
function readServerInfo(text: string): Args {
  const info = JSON.parse(text) as Args;
  const flags = Object.fromEntries(Object.entries(info).map(([name, value]) => canonical(name, value)));
  const perRankLimit = valueAt(listedIn(info, 'internal_states')[0], 'effective_max_running_requests_per_dp');
  const ranks = attentionRanks(flags);
  if (typeof perRankLimit === 'number' && perRankLimit < Math.floor(Number(flags[SEQS]) / ranks)) {
    flags[SEQS] = perRankLimit * ranks;
  }
  if (typeof info.max_total_num_tokens === 'number') flags['max-total-tokens'] = info.max_total_num_tokens;
  return flags;
}

function readVersion(output: string): { version: string; commit: string | null } | null {
  const version = /^(?:sglang version: )?(\d+\.\d+[\w.+-]*)\s*$/m.exec(output)?.[1];
  return version ? { version, commit: /\+g([0-9a-f]{7,}(?:\.d\d+)?)/.exec(version)?.[1] ?? null } : null;
}

export const sglang: EngineAdapter = {
  kind: 'sglang',
  program: ['sglang', 'serve'],
  requestModes: REQUEST_MODES,

  canonical,
  flags: {
    tensor_parallel: TP,
    data_parallel: DP,
    pipeline_parallel: PP,
    expert_parallel: EP,
    max_sequences: SEQS,
    max_batched_tokens: CHUNK,
    memory_fraction: MEMORY,
    max_context: CONTEXT,
    // This switch runs the other way.
    prefix_cache: NO_CACHE,
  },
  defaults,
  gpus,
  hostCounts,
  gpuFlags: [TP, DP, PP, DP_ATTENTION],
  fileFlag: 'config',
  layout,
  illegal,
  contextTokens,
  defaultSpace,
  tunedFlags: [TP, DP, ATTENTION_DP, EP, SEQS, CHUNK, MIXED, MEMORY, NO_CACHE],

  launch,
  splits: true,
  sidePortFlag: 'disaggregation-bootstrap-port',
  router,
  servedName: (args, model) => wordOf(args['served-model-name'] ?? args[MODEL] ?? model),
  secretFlags: ['api-key', 'admin-api-key'],
  apiKeyVariable: 'SGLANG_API_KEY',
  keepAlive: true,
  abortAll: { path: '/abort_request', body: { abort_all: true } },

  version: { argv: ['version'], read: readVersion },
  pythonPackage: 'sglang',
  metrics: { path: '/metrics', read: readMetrics },
  readBack: {
    pages: { '/server_info': readServerInfo },
    changeSign:
      /(chunked prefill|expert parallel) size is adjusted|chang(e|ing) page_size (to|from)|Setting attention backend to triton|max_running_requests was reduced|is capped to|larger than the profiled value/,
  },
  failureSigns: FAILURE_SIGNS,
  deathSign:
    /Scheduler hit an exception|Received sigquit|SIGQUIT received|scheduler died during initialization|Initialization failed\. warmup error|: error: (unrecognized arguments|argument )/,
  kvCapacityTokens(line) {
    const tokens = /\bmax_total_num_tokens=(\d+)/.exec(line)?.[1];
    return tokens ? Number(tokens) : null;
  },
};
