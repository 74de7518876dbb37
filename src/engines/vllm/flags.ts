import type { Args, FlagValue } from '../../spec/schema.js';
import { aliasMap, asBoolean, asSize, dashed, plainFlag, wordOf, wordSet } from '../flags.js';

export const TP = 'tensor-parallel-size';
export const DP = 'data-parallel-size';
export const PP = 'pipeline-parallel-size';
export const PCP = 'prefill-context-parallel-size';
export const EP = 'enable-expert-parallel';
export const SEQS = 'max-num-seqs';
export const TOKENS = 'max-num-batched-tokens';
export const MEMORY = 'gpu-memory-utilization';
export const CONTEXT = 'max-model-len';
export const PREFIX_CACHE = 'enable-prefix-caching';
export const KV_TRANSFER = 'kv-transfer-config';
export const CHUNKED = 'enable-chunked-prefill';

// vLLM takes any unique prefix of a flag; these are the ones in common use.
const ALIASES = aliasMap({
  [TP]: 'tp tensor-parallel',
  [DP]: 'dp',
  [PP]: 'pp pipeline-parallel',
  [PCP]: 'pcp',
  [EP]: 'ep',
  [MEMORY]: 'gpu-memory-util',
  'decode-context-parallel-size': 'dcp',
  'data-parallel-size-local': 'dpl',
  'api-server-count': 'asc',
  'compilation-config': 'cc',
  quantization: 'q',
});

const NUMBERS = new Set([TP, DP, PP, PCP, SEQS, TOKENS, MEMORY, CONTEXT, 'port']);

/** Off unless given, so `false` is left out: not every build has their `--no-` form. */
const OFF_BY_DEFAULT = wordSet(`${EP} enforce-eager trust-remote-code headless disable-log-stats
  disable-log-requests enable-log-requests enable-prompt-tokens-details aggregate-engine-logging`);

export function canonical(key: string, typed: FlagValue): [string, FlagValue] {
  const [flag, value] = plainFlag(key, typed, ALIASES);
  const asSwitch = asBoolean(value);
  if (flag.startsWith('no-') && (typeof asSwitch === 'boolean' || asSwitch === null)) {
    return canonical(flag.slice('no-'.length), asSwitch === null ? null : !asSwitch);
  }
  if (OFF_BY_DEFAULT.has(flag) || /^(enable|disable)-[^.]*$/.test(flag)) return [flag, asSwitch];
  return [flag, NUMBERS.has(flag) ? asSize(value) : value];
}

export function render(args: Args): string[] {
  return Object.entries(args).flatMap(([flag, value]) => {
    // A path into a JSON flag takes its value as JSON, booleans and lists too.
    if (flag.includes('.')) return [dashed(flag), wordOf(value)];
    if (value === true) return [dashed(flag)];
    if (value === false) return OFF_BY_DEFAULT.has(flag) || flag.startsWith('-') ? [] : [`--no-${flag}`];
    const words = (Array.isArray(value) ? value : [value]).map(wordOf);
    return words.length > 0 ? [dashed(flag), ...words] : [];
  });
}
