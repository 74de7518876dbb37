import type { Args } from '../../spec/schema.js';
import type { Space } from '../../study/config.js';
import type { WindowFacts } from '../../study/study.js';
import type { Layout, Setting } from '../adapter.js';
import { countOf, notCounts, notShare, productOf, setFlags } from '../flags.js';
import { expertGroupFaults, kvElementBytes, modelFaults } from '../layout.js';
import { equalShares } from '../seats.js';
import { ladder, spaceOf } from '../space.js';
import {
  ATTENTION_DP,
  CHUNK,
  CONTEXT,
  DP,
  DP_ATTENTION,
  EP,
  MEMORY,
  MIXED,
  MODE,
  NO_CACHE,
  PP,
  SEQS,
  TP,
  TRANSFER,
} from './flags.js';

/** The default chunk size for GPUs below so many GiB. */
const CHUNK_BELOW_GIB = [
  [35, 2048],
  [60, 4096],
  [160, 8192],
  [Infinity, 16384],
] as const;
/** The most that the engine allows itself on each rank. */
const UNSET_SEQUENCES = 4096;

/** The memory fraction has no default here: the engine derives it from the chunk size and more. */
export function defaults(args: Args, { hardware, model }: Setting): Args {
  const gib = (hardware.gpu_memory_mib ?? 0) / 1024;
  return setFlags({
    [TP]: 1,
    [DP]: 1,
    [PP]: 1,
    [EP]: 1,
    [ATTENTION_DP]: 1,
    [DP_ATTENTION]: false,
    [SEQS]: UNSET_SEQUENCES * attentionRanks(args),
    [CHUNK]: CHUNK_BELOW_GIB.find(([limit]) => gib < limit)![1],
    [MIXED]: false,
    [CONTEXT]: model?.max_context ?? null,
    [NO_CACHE]: false,
  });
}

/** The ranks inside one TP group, among which the batch limits are divided. */
export function attentionRanks(args: Args): number {
  return productOf(args, [args[DP_ATTENTION] === true ? DP : ATTENTION_DP]);
}

/** Independent copies of the TP group. */
function copies(args: Args): number {
  return args[DP_ATTENTION] === true ? 1 : productOf(args, [DP]);
}

export function gpus(args: Args): number {
  return productOf(args, [TP, PP]) * copies(args);
}

/** Without DP attention, the engine refuses data parallelism over hosts. A host holds whole stages, or a stage whole hosts. */
export function hostCounts(args: Args): number[] {
  if (copies(args) > 1) return [1];
  const stages = productOf(args, [PP]);
  return equalShares(gpus(args)).filter((hosts) => stages % hosts === 0 || hosts % stages === 0);
}

export function layout(args: Args, setting: Setting): Layout {
  const all = { ...defaults(args, setting), ...setFlags(args) };
  const [group, ranks] = [productOf(all, [TP]), attentionRanks(all)];
  const perRank = (flag: string): number | null => {
    const whole = countOf(all[flag]);
    return whole && Math.floor(whole / ranks);
  };
  // An all-to-all backend sets EP to the whole group, whatever was asked.
  const isAllToAll = (all['moe-a2a-backend'] ?? 'none') !== 'none';
  return {
    tp: group / ranks,
    dp: ranks * copies(all),
    pp: productOf(all, [PP]),
    expertGpus: group,
    ep: isAllToAll ? group : productOf(all, [EP]),
    maxSequences: perRank(SEQS),
    maxBatchedTokens: perRank(CHUNK),
    memory: all[MEMORY] == null ? null : { fraction: Number(all[MEMORY]), covers: 'weights_and_kv' },
    kvElementBytes: kvElementBytes(all['kv-cache-dtype']),
    prefixCache: all[NO_CACHE] !== true,
  };
}

export function contextTokens(args: Args, { model }: Setting): number | null {
  return countOf(args[CONTEXT]) ?? model?.max_context ?? null;
}

export function illegal(args: Args, setting: Setting): string[] {
  // A chunk size of -1 turns chunking off.
  const malformed = notCounts(args, [
    TP,
    DP,
    PP,
    EP,
    ATTENTION_DP,
    SEQS,
    ...(args[CHUNK] === -1 ? [] : [CHUNK]),
  ]);
  if (malformed.length > 0) return malformed;
  const [shape, ranks] = [layout(args, setting), attentionRanks(args)];
  if (!Number.isInteger(shape.tp))
    return [`${ranks} attention ranks do not divide ${TP} ${shape.expertGpus}`];
  const tp = ranks > 1 ? `${TP} over ${ranks} attention ranks is a TP of` : TP;
  return [
    ...modelFaults(shape, setting.model, { tp, pp: PP, ep: EP }),
    ...expertGroupFaults(EP, shape, setting.model),
    ...batchFaults(args, shape),
    ...notShare(args, MEMORY),
    ...decodeOnlyFaults(args, setting),
  ];
}

function batchFaults(args: Args, { maxSequences, maxBatchedTokens, pp }: Layout): string[] {
  const faults: string[] = [];
  const page = countOf(args['page-size']) ?? 1;
  if (maxSequences === 0) faults.push(`${SEQS} is divided among the attention ranks, and leaves them none`);
  if (maxBatchedTokens !== null && maxBatchedTokens % page !== 0) {
    faults.push(`${CHUNK} is ${maxBatchedTokens} on each rank, which is no multiple of page-size ${page}`);
  }
  if (pp > 1 && args['speculative-algorithm'] != null)
    faults.push(`speculation does not work with ${PP} ${pp}`);
  return faults;
}

function decodeOnlyFaults(args: Args, { spec }: Setting): string[] {
  if (spec?.trace?.request_mode !== 'decode_only') return [];
  const isFake = (args[MODE] ?? 'decode') === 'decode' && (args[TRANSFER] ?? 'fake') === 'fake';
  return isFake
    ? []
    : [`decode_only needs a decode server with fake transfers: leave ${MODE} and ${TRANSFER} out`];
}

/** No spelling of DP attention works in every version, so it is searched only where the baseline has one. */
export function defaultSpace(baseline: Args, setting: Setting, traffic: WindowFacts): Space {
  const all = { ...defaults(baseline, setting), ...setFlags(baseline) };
  const count = (flag: string): number => productOf(all, [flag]);
  const sizes = (flag: string): number[] => ladder(count(flag), 1, setting.hardware.gpus / count(PP));
  const [seqs, chunk, memory] = [count(SEQS), countOf(all[CHUNK]), Number(all[MEMORY])];
  const hasExperts = setting.model ? setting.model.experts !== null : count(EP) > 1;
  return spaceOf({
    [TP]: sizes(TP),
    [DP]: sizes(DP),
    [ATTENTION_DP]: baseline[ATTENTION_DP] == null ? [] : sizes(ATTENTION_DP),
    [EP]: hasExperts && (all['moe-a2a-backend'] ?? 'none') === 'none' ? sizes(EP) : [],
    [SEQS]: ladder(seqs, Math.min(16, seqs / 4), Math.max(512, Math.min(2 * seqs, 1024))),
    [CHUNK]: chunk
      ? ladder(chunk, Math.min(1024, chunk / 2), Math.max(16384, Math.min(4 * chunk, 65536)))
      : [],
    [MIXED]: chunk ? [false, true] : [],
    [MEMORY]: all[MEMORY] == null ? [] : [memory, ...[0.85, 0.9].filter((share) => share > memory)],
    [NO_CACHE]: all[NO_CACHE] === true && traffic.prefix_reuse > 0 ? [false, true] : [],
  });
}
