import type { Args } from '../../spec/schema.js';
import type {
  EngineAdapter,
  EngineSnapshot,
  FailureSign,
  Invocation,
  LaunchContext,
  MetricSample,
  ReadBack,
} from '../adapter.js';
import { itemsOf, setFlags, withAdded, wordOf } from '../flags.js';
import { totalOf } from '../prometheus.js';
import { BATCH, canonical, CONTEXT, render, SLOTS, UBATCH, UNIFIED } from './flags.js';
import { contextTokens, defaults, defaultSpace, gpus, illegal, layout, pins, slots } from './rules.js';

const MODEL_FLAGS = ['model', 'hf-repo', 'model-url', 'docker-repo'];
const HUB_ID = /^\w[\w.-]*\/[\w.-]+(:[\w.-]+)?$/;

/** A waiting request holds an HTTP thread. With too few, the queue is hidden from the metrics and blocks them. */
const HTTP_THREADS_FOR_QUEUE = 256;

const FAILURE_SIGNS: FailureSign[] = [
  { kind: 'context_too_long', pattern: /failed to allocate buffer for kv cache/ },
  { kind: 'out_of_memory', pattern: /out of memory|(unable|failed) to allocate (?!.*pinned)|std::bad_alloc/ },
  { kind: 'port_in_use', pattern: /couldn't bind HTTP server socket/ },
  {
    kind: 'bad_flag',
    pattern: /error: (invalid|unknown) argument|error while handling (argument|environment)/,
  },
  { kind: 'illegal_config', pattern: /n_seq_max must be <=|V cache quantization requires flash_attn/ },
  { kind: 'model_not_found', pattern: /failed to open GGUF file|invalid magic|failed to load model from/ },
];

/** Its chat parser also reads completions, and fails a reply that is not valid UTF-8. This one accepts any. */
const ANY_REPLY = JSON.stringify({ parsers: [{ type: 'epsilon' }], rules: {}, root: 0 });

const LOGGED_AS: Record<string, string> = {
  n_ctx: CONTEXT,
  n_batch: BATCH,
  n_ubatch: UBATCH,
  n_seq_max: SLOTS,
  kv_unified: UNIFIED,
};

const readBack: ReadBack = {
  pages: {},
  inLog(line) {
    const [, name = '', value = ''] = /llama_context: (\w+)\s+= (\w+)/.exec(line) ?? [];
    const flag = Object.hasOwn(LOGGED_AS, name) ? LOGGED_AS[name] : undefined;
    return flag ? Object.fromEntries([canonical(flag, value)]) : {};
  },
  changeSign:
    /context size reduced from|exceeds the training context|Flash Attention was auto, set to disabled/,
};

function launch(args: Args, context: LaunchContext): Invocation {
  const own = setFlags(args);
  const isHubId = HUB_ID.test(context.model) && !/\.gguf$/i.test(context.model);
  const model = MODEL_FLAGS.some((flag) => flag in own)
    ? {}
    : { [isHubId ? 'hf-repo' : 'model']: context.model };
  const added = {
    host: context.host,
    port: context.port,
    metrics: true,
    'threads-http': slots(own) + HTTP_THREADS_FOR_QUEUE,
  };
  return { argv: render({ ...model, ...withAdded(own, added) }), env: {} };
}

function readMetrics(samples: MetricSample[]): EngineSnapshot {
  const running = totalOf(samples, 'llamacpp:requests_processing');
  return {
    running,
    runningPerRank: running,
    waiting: totalOf(samples, 'llamacpp:requests_deferred'),
    kvUsage: null,
    preemptionsTotal: null,
    workTotal: totalOf(samples, 'llamacpp:n_decode_total'),
    queueTime: null,
    prefillTime: null,
  };
}

function readVersion(output: string): { version: string; commit: string | null } | null {
  const [, version, commit] = /^version: (\S+)(?: \(([0-9a-f]{7,})\))?/m.exec(output) ?? [];
  return version ? { version, commit: commit ?? null } : null;
}

export const llamaCpp: EngineAdapter = {
  kind: 'llama.cpp',
  program: ['llama-server'],
  requestModes: ['chat', 'prefill_only'],

  canonical,
  flags: {
    max_sequences: SLOTS,
    max_batched_tokens: BATCH,
    max_context: CONTEXT,
    prefix_cache: 'cache-prompt',
  },
  defaults,
  pins,
  gpus,
  gpuFlags: ['split-mode', 'main-gpu', 'tensor-split', 'device'],
  layout,
  illegal,
  contextTokens,
  defaultSpace,
  tunedFlags: [SLOTS, UNIFIED, BATCH, UBATCH],

  launch,
  splits: false,
  router: () => null,
  basePath: (args) => wordOf(args['api-prefix'] ?? ''),
  servedName: (args, model) => itemsOf(args.alias)[0] ?? wordOf(args.model ?? model),
  secretFlags: ['api-key', 'hf-token'],
  apiKeyVariable: 'LLAMA_API_KEY',
  // It announces keep-alive, then resets a connection that is reused after a stream.
  keepAlive: false,
  requestFields: { chat_parser: ANY_REPLY },
  modelOwner: 'llamacpp',

  version: { argv: ['--version'], read: readVersion },
  metrics: { path: '/metrics', read: readMetrics },
  readBack,
  failureSigns: FAILURE_SIGNS,
  deathSign: /exiting due to .* error|^error: invalid argument|^error while handling argument/,
  kvCapacityTokens(line) {
    const tokens = /llama_context: n_ctx\s+= (\d+)/.exec(line)?.[1];
    return tokens ? Number(tokens) : null;
  },
};
