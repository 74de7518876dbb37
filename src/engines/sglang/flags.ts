import type { FlagValue } from '../../spec/schema.js';
import { aliasMap, asBoolean, asSize, plainFlag } from '../flags.js';

export const TP = 'tp-size';
export const DP = 'dp-size';
export const PP = 'pp-size';
export const EP = 'ep-size';
/** Before 1.0: makes `dp-size` count ranks inside the TP group, not copies of it. */
export const DP_ATTENTION = 'enable-dp-attention';
/** From 1.0: the ranks inside the TP group. */
export const ATTENTION_DP = 'attn-dp-size';
export const SEQS = 'max-running-requests';
export const CHUNK = 'chunked-prefill-size';
export const MIXED = 'enable-mixed-chunk';
export const MEMORY = 'mem-fraction-static';
export const CONTEXT = 'context-length';
export const NO_CACHE = 'disable-radix-cache';
export const MODEL = 'model-path';
export const MODE = 'disaggregation-mode';
export const TRANSFER = 'disaggregation-transfer-backend';

// SGLang takes any unique prefix of a flag; these are the ones in common use.
const ALIASES = aliasMap({
  [TP]: 'tp tensor-parallel-size tensor-parallel',
  [DP]: 'dp data-parallel-size',
  [PP]: 'pp pipeline-parallel-size',
  [EP]: 'ep expert-parallel-size',
  [ATTENTION_DP]: 'attention-data-parallel-size',
  [MEMORY]: 'mem-frac mem-fraction',
  [MODEL]: 'model',
});

const NUMBERS = new Set([
  TP,
  DP,
  PP,
  EP,
  ATTENTION_DP,
  SEQS,
  CHUNK,
  MEMORY,
  CONTEXT,
  'max-total-tokens',
  'port',
]);

export function canonical(key: string, typed: FlagValue): [string, FlagValue] {
  const [flag, value] = plainFlag(key, typed, ALIASES);
  if (/^(enable|disable|skip|allow|trust)-/.test(flag)) return [flag, asBoolean(value)];
  return [flag, NUMBERS.has(flag) ? asSize(value) : value];
}
