import type { Args, FlagValue } from '../../spec/schema.js';
import { isMap } from '../../support/plain-data.js';
import { aliasMap, asBoolean, asNumber, plainFlag } from '../flags.js';
import { merged } from '../merge.js';

// Flags and YAML options are one set of names here. A dot leads into a nested option.

export const TP = 'tensor-parallel-size';
export const PP = 'pipeline-parallel-size';
export const CP = 'context-parallel-size';
export const EP = 'moe-expert-parallel-size';
export const ATTENTION_DP = 'enable-attention-dp';
export const SEQS = 'max-batch-size';
export const TOKENS = 'max-num-tokens';
export const CONTEXT = 'max-seq-len';
export const CHUNKED = 'enable-chunked-prefill';
export const MEMORY = 'free-gpu-memory-fraction';
export const KV_DTYPE = 'kv-cache-dtype';
export const PREFIX_CACHE = 'kv-cache-config.enable_block_reuse';
export const FILE = 'config';
const GRAPHS = 'cuda-graph-config';

const ALIASES = aliasMap({
  [TP]: 'tp tp-size',
  [PP]: 'pp pp-size',
  [CP]: 'cp-size',
  [EP]: 'ep ep-size expert-parallel-size',
  [MEMORY]: 'kv-cache-free-gpu-memory-fraction',
  [FILE]: 'extra-llm-api-options extra-engine-args',
  model: 'model-path',
});

/** Flags that stand for a nested option. */
const NESTED: Record<string, string> = {
  [MEMORY]: 'kv-cache-config.free_gpu_memory_fraction',
  [KV_DTYPE]: 'kv-cache-config.dtype',
};

const NUMBERS = new Set([TP, PP, CP, EP, SEQS, TOKENS, CONTEXT, MEMORY, 'port']);

export function canonical(key: string, typed: FlagValue): [string, FlagValue] {
  const [spelled, value] = plainFlag(key, typed, ALIASES);
  const flag = Object.keys(NESTED).find((name) => NESTED[name] === spelled) ?? spelled;
  // In the engine's YAML this null turns graphs off. Anywhere else in a spec, null leaves a flag out.
  if (flag === GRAPHS && value === null) return [flag, false];
  if (/(^|\.)(enable|disable|trust)[-_]/.test(flag)) return [flag, asBoolean(value)];
  return [flag, NUMBERS.has(flag) ? asNumber(value) : value];
}

/** So that a role or the search can set one option of `kv_cache_config` and keep the others. */
export function spread(flag: string, value: FlagValue): [string, FlagValue][] {
  const options = /^[^.]*-config$/.test(flag) && isMap(value) ? Object.entries(value) : [];
  return options.length > 0
    ? options.map(([name, option]) => canonical(`${flag}.${name}`, option))
    : [[flag, value]];
}

/** Flags as the engine's YAML has them. */
export function asOptions(args: Args): Record<string, unknown> {
  return Object.entries(args).reduce((options, [flag, value]) => {
    const [name = '', ...path] = (NESTED[flag] ?? flag).split('.');
    const leaf = flag === GRAPHS && value === false ? null : value;
    const nested = path.reduceRight((inner: unknown, key) => ({ [key]: inner }), leaf);
    return merged(options, { [name.replaceAll('-', '_')]: nested });
  }, {});
}
