import type { Args } from '../../spec/schema.js';
import type { Space } from '../../study/config.js';
import { CPU_GPU_KIND, type WindowFacts } from '../../study/study.js';
import type { Layout, Setting } from '../adapter.js';
import { countOf, notCounts, notShare, productOf, setFlags, wordOf } from '../flags.js';
import { headFaults, kvElementBytes, modelFaults } from '../layout.js';
import { equalShares } from '../seats.js';
import { ladder, spaceOf } from '../space.js';
import {
  CHUNKED,
  CONTEXT,
  DP,
  EP,
  KV_TRANSFER,
  MEMORY,
  PCP,
  PP,
  PREFIX_CACHE,
  SEQS,
  TOKENS,
  TP,
} from './flags.js';

export function defaults(args: Args, setting: Setting): Args {
  const batch = batchDefaults(setting);
  const factor = args['performance-mode'] === 'throughput' ? 2 : 1;
  const context = contextTokens(args, setting);
  const wholePrompt = args[CHUNKED] === false ? (context ?? 0) : 0;
  const tokens = Math.max(batch.tokens * factor, wholePrompt);
  return setFlags({
    [TP]: 1,
    [DP]: 1,
    [PP]: 1,
    [EP]: false,
    [SEQS]: Math.min(batch.seqs * factor, countOf(args[TOKENS]) ?? tokens),
    [TOKENS]: tokens,
    [MEMORY]: 0.92,
    [CONTEXT]: setting.model?.max_context ?? null,
    [PREFIX_CACHE]: true,
    [CHUNKED]: true,
    'enforce-eager': false,
  });
}

function batchDefaults({ hardware }: Setting): { tokens: number; seqs: number } {
  const gib = (hardware.gpu_memory_mib ?? 0) / 1024;
  if (gib >= 160) return { tokens: 16384, seqs: 1024 };
  if (gib >= 70 && !/a100/i.test(hardware.gpu_kind)) return { tokens: 8192, seqs: 1024 };
  return { tokens: 2048, seqs: 256 };
}

export const GPU_FLAGS = [TP, DP, PP, PCP];

/** A host holds whole data-parallel ranks, or a rank whole hosts. With Ray, the cluster would be the user's to start. */
export function hostCounts(args: Args): number[] {
  if ([args['distributed-executor-backend'], args['data-parallel-backend']].includes('ray')) return [1];
  const ranks = productOf(args, [DP]);
  return equalShares(productOf(args, GPU_FLAGS)).filter(
    (hosts) => ranks % hosts === 0 || hosts % ranks === 0,
  );
}

export function layout(args: Args, setting: Setting): Layout {
  const all = { ...defaults(args, setting), ...setFlags(args) };
  const expertGpus = productOf(all, [TP, DP]);
  return {
    tp: productOf(all, [TP]),
    dp: productOf(all, [DP]),
    pp: productOf(all, [PP]),
    expertGpus,
    ep: all[EP] ? expertGpus : 1,
    maxSequences: countOf(all[SEQS]),
    maxBatchedTokens: countOf(all[TOKENS]),
    memory: { fraction: Number(all[MEMORY]), covers: 'all' },
    kvElementBytes: kvElementBytes(all['kv-cache-dtype']),
    prefixCache: all[PREFIX_CACHE] === true,
  };
}

/** The user's own KV connector settings, as one map or as paths into it. */
export function ownConnector(args: Args): Args[string][] {
  return Object.entries(setFlags(args)).flatMap(([flag, value]) =>
    flag.startsWith(KV_TRANSFER) ? [value] : [],
  );
}

export function contextTokens(args: Args, { model }: Setting): number | null {
  // `auto` and -1 fit the context to the memory.
  return args[CONTEXT] == null ? (model?.max_context ?? null) : countOf(args[CONTEXT]);
}

export function illegal(args: Args, setting: Setting): string[] {
  const malformed = notCounts(args, [TP, DP, PP, PCP, SEQS, TOKENS]);
  if (malformed.length > 0) return malformed;
  const all = { ...defaults(args, setting), ...setFlags(args) };
  const faults = modelFaults(layout(args, setting), setting.model, { tp: TP, pp: PP, ep: EP });
  if (all[EP] && setting.model && !setting.model.experts)
    faults.push(`${EP} needs a mixture-of-experts model`);
  return [...faults, ...batchFaults(all, setting), ...decodeOnlyFaults(args, setting)];
}

/** With another connector the engine would compute every prompt, and the score would not be decoding's. */
function decodeOnlyFaults(args: Args, { spec }: Setting): string[] {
  const own = ownConnector(args);
  if (spec?.trace?.request_mode !== 'decode_only' || own.length === 0) return [];
  if (wordOf(own).includes('DecodeBenchConnector')) return [];
  return [`decode_only needs DecodeBenchConnector: leave ${KV_TRANSFER} out`];
}

// A context beyond the model's own is left to the engine: a variable or RoPE scaling can allow it.
function batchFaults(all: Args, setting: Setting): string[] {
  const [seqs, tokens] = [Number(all[SEQS]), Number(all[TOKENS])];
  const context = contextTokens(all, setting);
  const faults: string[] = [];
  if (tokens < seqs) faults.push(`${TOKENS} ${tokens} is below ${SEQS} ${seqs}`);
  if (all[CHUNKED] === false && context !== null && tokens < context) {
    faults.push(`without chunked prefill, ${TOKENS} ${tokens} must reach the context of ${context}`);
  }
  return [...faults, ...notShare(all, MEMORY)];
}

export function defaultSpace(baseline: Args, setting: Setting, traffic: WindowFacts): Space {
  const { hardware, model } = setting;
  const all = { ...defaults(baseline, setting), ...setFlags(baseline) };
  const count = (flag: string): number => countOf(all[flag]) ?? 1;
  const perStage = hardware.gpus / (count(PP) * count(PCP));
  const [seqs, tokens, memory] = [count(SEQS), count(TOKENS), Number(all[MEMORY])];
  const hasExperts = model ? model.experts !== null : all[EP] === true;
  return spaceOf({
    [TP]: ladder(count(TP), 1, perStage).filter((tp) => headFaults(TP, tp, model).length === 0),
    [DP]: ladder(count(DP), 1, perStage),
    [EP]: hasExperts && perStage > 1 ? [false, true] : [],
    [SEQS]: ladder(seqs, Math.min(16, seqs / 4), Math.max(512, Math.min(2 * seqs, 1024))),
    [TOKENS]: ladder(tokens, Math.min(1024, tokens / 2), Math.max(16384, Math.min(4 * tokens, 65536))),
    [MEMORY]:
      hardware.gpu_kind === CPU_GPU_KIND ? [] : [memory, ...[0.9, 0.95].filter((share) => share > memory)],
    [PREFIX_CACHE]: all[PREFIX_CACHE] === false && traffic.prefix_reuse > 0 ? [false, true] : [],
  });
}
