import type { Args } from '../../spec/schema.js';
import type { RoleName, Space } from '../../study/config.js';
import type { WindowFacts } from '../../study/study.js';
import type { Layout, Setting } from '../adapter.js';
import { countOf, notCounts, notShare, productOf, setFlags } from '../flags.js';
import { expertGroupFaults, kvElementBytes, modelFaults } from '../layout.js';
import { ladder, spaceOf } from '../space.js';
import {
  ATTENTION_DP,
  CHUNKED,
  CONTEXT,
  CP,
  EP,
  KV_DTYPE,
  MEMORY,
  PP,
  PREFIX_CACHE,
  SEQS,
  TOKENS,
  TP,
} from './flags.js';

export const GPU_FLAGS = [TP, PP, CP];

export function defaults(_args: Args, { model }: Setting): Args {
  return setFlags({
    [TP]: 1,
    [PP]: 1,
    [EP]: 1,
    [ATTENTION_DP]: false,
    [SEQS]: 2048,
    [TOKENS]: 8192,
    [CONTEXT]: model?.max_context ?? null,
    [CHUNKED]: false,
    [MEMORY]: 0.9,
    [PREFIX_CACHE]: true,
  });
}

export function layout(args: Args, setting: Setting): Layout {
  const all = { ...defaults(args, setting), ...setFlags(args) };
  const group = productOf(all, [TP]);
  const ranks = all[ATTENTION_DP] === true ? group : 1;
  return {
    tp: group / ranks,
    dp: ranks,
    pp: productOf(all, [PP]),
    expertGpus: productOf(all, [TP, CP]),
    ep: productOf(all, [EP]),
    maxSequences: countOf(all[SEQS]),
    maxBatchedTokens: countOf(all[TOKENS]),
    memory: { fraction: Number(all[MEMORY]), covers: 'kv' },
    kvElementBytes: kvElementBytes(all[KV_DTYPE]),
    prefixCache: all[PREFIX_CACHE] === true,
  };
}

/**
 * Without chunked prefill the engine starts, and then refuses each prompt above its tokens per step. A server that
 * only decodes is not held to that.
 */
export function contextTokens(args: Args, setting: Setting, role?: RoleName): number | null {
  const context = countOf(args[CONTEXT]) ?? setting.model?.max_context ?? null;
  const mayOnlyDecode =
    setting.spec?.trace?.request_mode === 'decode_only' ||
    (role !== 'prefill' && setting.spec?.engine.roles?.decode);
  if (args[CHUNKED] === true || mayOnlyDecode) return context;
  return Math.min(context ?? Infinity, layout(args, setting).maxBatchedTokens ?? Infinity);
}

export function illegal(args: Args, setting: Setting): string[] {
  const malformed = notCounts(args, [...GPU_FLAGS, EP, SEQS, TOKENS]);
  if (malformed.length > 0) return malformed;
  const shape = layout(args, setting);
  return [
    ...modelFaults(shape, setting.model, { tp: TP, pp: PP, ep: EP }),
    ...expertGroupFaults(EP, shape, setting.model),
    ...notShare(args, MEMORY),
  ];
}

export function defaultSpace(baseline: Args, setting: Setting, traffic: WindowFacts): Space {
  const all = { ...defaults(baseline, setting), ...setFlags(baseline) };
  const count = (flag: string): number => productOf(all, [flag]);
  const perStage = setting.hardware.gpus / productOf(all, [PP, CP]);
  const [seqs, tokens, memory] = [count(SEQS), count(TOKENS), Number(all[MEMORY])];
  const hasExperts = setting.model ? setting.model.experts !== null : count(EP) > 1;
  return spaceOf({
    [TP]: ladder(count(TP), 1, perStage),
    [EP]: hasExperts ? ladder(count(EP), 1, perStage) : [],
    [ATTENTION_DP]: hasExperts && perStage > 1 ? [false, true] : [],
    [SEQS]: ladder(seqs, Math.min(16, seqs / 4), Math.max(512, Math.min(2 * seqs, 1024))),
    [TOKENS]: ladder(tokens, Math.min(1024, tokens / 2), Math.max(16384, Math.min(4 * tokens, 65536))),
    [CHUNKED]: [false, true],
    [MEMORY]: [memory, ...[0.9, 0.95].filter((share) => share > memory)],
    [PREFIX_CACHE]: all[PREFIX_CACHE] === false && traffic.prefix_reuse > 0 ? [false, true] : [],
  });
}
