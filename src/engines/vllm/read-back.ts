import type { Args } from '../../spec/schema.js';
import { valueAt } from '../../support/plain-data.js';
import type { ReadBack } from '../adapter.js';
import { parseMetrics } from '../prometheus.js';
import { listedIn } from '../routers.js';
import { canonical, CONTEXT } from './flags.js';

/** The fields of the config's summary in the log that have a flag's name and meaning. */
const LOGGED =
  /\b((?:tensor|pipeline|data)_parallel_size|enforce_eager|enable_chunked_prefill|max_num_batched_tokens|disable_custom_all_reduce)=(\w+)/g;

function asFlags(fields: [string, string][]): Args {
  return Object.fromEntries(fields.map(([name, value]) => canonical(name, value === 'None' ? null : value)));
}

export const readBack: ReadBack = {
  pages: {
    '/metrics'(text) {
      const { cache_dtype, ...labels } =
        parseMetrics(text).find(({ name }) => name === 'vllm:cache_config_info')?.labels ?? {};
      return asFlags(Object.entries({ ...labels, ...(cache_dtype && { kv_cache_dtype: cache_dtype }) }));
    },
    '/v1/models'(text): Args {
      const context = valueAt(listedIn(JSON.parse(text), 'data')[0], 'max_model_len');
      return typeof context === 'number' ? { [CONTEXT]: context } : {};
    },
  },
  inLog(line) {
    if (!/LLM engine .* with config|Chunked prefill is enabled with/.test(line)) return {};
    return asFlags([...line.matchAll(LOGGED)].map(([, name = '', value = '']) => [name, value]));
  },
  changeSign:
    /Setting (attention|kv cache) block size to|precluded higher-priority backend|Overriding cudagraph_mode|Disabling CUDA Graphs|Truncating max_cudagraph_capture_size|Async scheduling .*disabled|all2all backend has been removed|Auto-fit max_model_len: reduced|Hybrid KV cache manager is disabled|Found duplicate keys|Unknown vLLM environment variable/,
};
