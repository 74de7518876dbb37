import type { Args } from '../../spec/schema.js';
import type { Invocation, LaunchContext, Router } from '../adapter.js';
import { renderPlain, setFlags, withAdded, wordOf, wordSet } from '../flags.js';
import { merged } from '../merge.js';
import { isSplit, urlsOf } from '../routers.js';
import { asOptions, CONTEXT, EP, FILE, MEMORY, PP, SEQS, TOKENS, TP } from './flags.js';

/** The flags of `trtllm-serve` that are no option in its YAML. */
const SERVER_FLAGS =
  wordSet(`host port served-model-name log-level tokenizer tool-parser reasoning-parser chat-template
  custom-module-dirs hf-revision metadata-server-config-file server-role disagg-cluster-uri media-io-kwargs middleware
  num-input-processor-workers num-media-load-workers trust-remote-code no-telemetry set`);

/** Options that are also given as flags, in the spelling that old and new builds both take. */
const AS_FLAG: Record<string, string> = {
  [TP]: 'tp_size',
  [PP]: 'pp_size',
  [EP]: 'ep_size',
  [SEQS]: 'max_batch_size',
  [TOKENS]: 'max_num_tokens',
  [CONTEXT]: 'max_seq_len',
  [MEMORY]: 'kv_cache_free_gpu_memory_fraction',
};

const GENERATION_ONLY = { TRTLLM_DISAGG_BENCHMARK_GEN_ONLY: '1' };

export function launch(args: Args, context: LaunchContext): Invocation {
  const { host, port } = context;
  const flags = Object.entries(withAdded(args, { host, port })).flatMap(([flag, value]) => {
    const spelled = flag === 'no-telemetry' ? flag : flag.replaceAll('-', '_');
    const name = SERVER_FLAGS.has(flag) ? spelled : AS_FLAG[flag];
    // Its parser takes a flag once for each value.
    return name ? [value].flat().flatMap((item) => renderPlain({ [name]: item })) : [];
  });
  return {
    argv: [wordOf(args.model ?? context.model), ...flags, '--extra_llm_api_options', context.optionsPath],
    env: { TRTLLM_NO_USAGE_STATS: '1', ...modeEnv(context) },
    options: optionsOf(args, context, (flag) => SERVER_FLAGS.has(flag)),
  };
}

/** Builds differ in whether a flag or the YAML wins, so the YAML holds every option, also those given as flags. */
export function optionsOf(
  args: Args,
  context: LaunchContext,
  isFlag: (flag: string) => boolean,
): Invocation['options'] {
  const { [FILE]: base, ...own } = setFlags(args);
  const transfers = context.role !== 'server' || context.requestMode === 'decode_only';
  const added = {
    return_perf_metrics: true,
    enable_iter_perf_stats: true,
    // A file of the user's own may name another backend, which must not be overwritten.
    ...(transfers && base === undefined && { cache_transceiver_config: { backend: 'DEFAULT' } }),
  };
  const options = Object.entries(own).filter(([flag]) => flag !== 'model' && !isFlag(flag));
  return {
    base: base === undefined ? null : wordOf(base),
    data: merged(added, asOptions(Object.fromEntries(options))),
  };
}

function modeEnv({ requestMode }: LaunchContext): Record<string, string> {
  return requestMode === 'decode_only' ? GENERATION_ONLY : {};
}

/** It routes between the two phases, and so cannot spread load over whole servers. Its flags are keys of its YAML. */
export function router(args: Args, context: LaunchContext): Router | null {
  if (!isSplit(context) && context.requestMode !== 'decode_only') return null;
  const group = (urls: string[]): object => ({
    num_instances: urls.length,
    urls: urls.map((url) => url.replace('http://', '')),
  });
  const addresses = {
    hostname: context.host,
    port: context.port,
    context_servers: group(urlsOf(context, 'prefill')),
    generation_servers: group([...urlsOf(context, 'decode'), ...urlsOf(context, 'server')]),
  };
  const own = Object.entries(setFlags(args)).filter(([flag]) => flag !== 'host');
  return {
    program: ['trtllm-serve', 'disaggregated'],
    argv: ['-c', context.optionsPath],
    env: modeEnv(context),
    options: { base: null, data: merged(asOptions(Object.fromEntries(own)), addresses) },
  };
}
