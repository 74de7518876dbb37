import type { Args } from '../../spec/schema.js';
import type { Space } from '../../study/config.js';
import { CPU_GPU_KIND, type ModelShape, type WindowFacts } from '../../study/study.js';
import type { Setting } from '../adapter.js';
import { countOf, notCounts, setFlags } from '../flags.js';
import { ladder, spaceOf } from '../space.js';
import { CHUNKED, CONTEXT, DP, EP, MEMORY, PCP, PP, PREFIX_CACHE, SEQS, TOKENS, TP } from './flags.js';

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

export function gpus(args: Args): number {
  return [TP, DP, PP, PCP].reduce((product, flag) => product * (countOf(args[flag]) ?? 1), 1);
}

export function contextTokens(args: Args, { model }: Setting): number | null {
  // `auto` and -1 fit the context to the memory.
  return args[CONTEXT] == null ? (model?.max_context ?? null) : countOf(args[CONTEXT]);
}

export function illegal(args: Args, setting: Setting): string[] {
  const malformed = notCounts(args, [TP, DP, PP, PCP, SEQS, TOKENS]);
  if (malformed.length > 0) return malformed;
  const all = { ...defaults(args, setting), ...setFlags(args) };
  return [...(setting.model ? layoutFaults(all, setting.model) : []), ...batchFaults(all, setting)];
}

function layoutFaults(all: Args, model: ModelShape): string[] {
  const [tp, dp, pp] = [Number(all[TP]), Number(all[DP]), Number(all[PP])];
  const faults = headFaults(tp, model);
  if (pp > model.layers) faults.push(`${PP} ${pp} is more than the model's ${model.layers} layers`);
  if (all[EP] && !model.experts) faults.push(`${EP} needs a mixture-of-experts model`);
  if (!all[EP] && model.experts && model.quantization_block) {
    const { width } = model.experts;
    if (tp * dp > 1 && width % (tp * dp * model.quantization_block) !== 0) {
      faults.push(
        `experts ${width} wide cannot be cut over ${tp * dp} GPUs in quantization blocks of ` +
          `${model.quantization_block}: set ${EP}`,
      );
    }
  }
  return faults;
}

function headFaults(tp: number, { attention_heads: heads, kv_heads: kvHeads }: ModelShape): string[] {
  if (heads % tp !== 0) return [`${TP} ${tp} does not divide the model's ${heads} attention heads`];
  if (kvHeads % tp !== 0 && tp % kvHeads !== 0) {
    return [`${TP} ${tp} is neither a divisor nor a multiple of the model's ${kvHeads} KV heads`];
  }
  return [];
}

// A context beyond the model's own is left to the engine: a variable or RoPE scaling can allow it.
function batchFaults(all: Args, setting: Setting): string[] {
  const [seqs, tokens, memory] = [Number(all[SEQS]), Number(all[TOKENS]), Number(all[MEMORY])];
  const context = contextTokens(all, setting);
  const faults: string[] = [];
  if (tokens < seqs) faults.push(`${TOKENS} ${tokens} is below ${SEQS} ${seqs}`);
  if (all[CHUNKED] === false && context !== null && tokens < context) {
    faults.push(`without chunked prefill, ${TOKENS} ${tokens} must reach the context of ${context}`);
  }
  if (!(memory > 0 && memory <= 1)) {
    faults.push(`${MEMORY} must be above 0 and at most 1, not ${JSON.stringify(all[MEMORY])}`);
  }
  return faults;
}

export function defaultSpace(baseline: Args, setting: Setting, traffic: WindowFacts): Space {
  const { hardware, model } = setting;
  const all = { ...defaults(baseline, setting), ...setFlags(baseline) };
  const count = (flag: string): number => countOf(all[flag]) ?? 1;
  const perStage = hardware.gpus / (count(PP) * count(PCP));
  const [seqs, tokens, memory] = [count(SEQS), count(TOKENS), Number(all[MEMORY])];
  const hasExperts = model ? model.experts !== null : all[EP] === true;
  return spaceOf({
    [TP]: ladder(count(TP), 1, perStage).filter((tp) => !model || headFaults(tp, model).length === 0),
    [DP]: ladder(count(DP), 1, perStage),
    [EP]: hasExperts && perStage > 1 ? [false, true] : [],
    [SEQS]: ladder(seqs, Math.min(16, seqs / 4), Math.max(512, Math.min(2 * seqs, 1024))),
    [TOKENS]: ladder(tokens, Math.min(1024, tokens / 2), Math.max(16384, Math.min(4 * tokens, 65536))),
    [MEMORY]:
      hardware.gpu_kind === CPU_GPU_KIND ? [] : [memory, ...[0.9, 0.95].filter((share) => share > memory)],
    [PREFIX_CACHE]: all[PREFIX_CACHE] === false && traffic.prefix_reuse > 0 ? [false, true] : [],
  });
}
