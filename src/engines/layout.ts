import type { FlagValue } from '../spec/schema.js';
import type { ModelShape } from '../study/study.js';
import type { Layout } from './adapter.js';
import { wordOf } from './flags.js';

/** Why a model cannot be cut like this, in any engine. `names` are what the engine's user calls each size. */
export function modelFaults(
  { tp, pp, expertGpus, ep }: Layout,
  model: ModelShape | null,
  names: { tp: string; pp: string; ep: string },
): string[] {
  if (!model) return [];
  const faults = headFaults(names.tp, tp, model);
  if (pp > model.layers) faults.push(`${names.pp} ${pp} is more than the model's ${model.layers} layers`);
  const [slices, block] = [expertGpus / ep, model.quantization_block];
  if (model.experts && block && slices > 1 && model.experts.width % (slices * block) !== 0) {
    faults.push(
      `experts ${model.experts.width} wide cannot be cut over ${slices} GPUs in quantization blocks of ` +
        `${block}: set ${names.ep}`,
    );
  }
  return faults;
}

export function headFaults(name: string, tp: number, model: ModelShape | null): string[] {
  if (!model) return [];
  const { attention_heads: heads, kv_heads: kvHeads } = model;
  if (heads % tp !== 0) return [`${name} ${tp} does not divide the model's ${heads} attention heads`];
  if (kvHeads % tp !== 0 && tp % kvHeads !== 0) {
    return [`${name} ${tp} is neither a divisor nor a multiple of the model's ${kvHeads} KV heads`];
  }
  return [];
}

/** For engines that take a number of expert groups. */
export function expertGroupFaults(
  name: string,
  { expertGpus, ep }: Layout,
  model: ModelShape | null,
): string[] {
  if (expertGpus % ep !== 0)
    return [`${name} ${ep} does not divide the ${expertGpus} GPUs that hold the experts`];
  const experts = model?.experts?.count ?? ep;
  return experts % ep === 0 ? [] : [`${name} ${ep} does not divide the model's ${experts} experts`];
}

export function kvElementBytes(dtype: FlagValue | undefined): number {
  const name = wordOf(dtype ?? '');
  if (name.includes('fp4')) return 0.5;
  return name.startsWith('fp8') ? 1 : 2;
}
