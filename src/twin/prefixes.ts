import { compareBlocks } from '../workload/facts.js';

type Blocks = readonly number[] | undefined;

/** Which prompts begin alike, without their block ids: each prompt is a part of another, and then blocks of its own. */
export interface PackedPrefixes {
  /** The prompts' indexes, in an order in which each shares the most with the one before. */
  order: number[];
  /** In that order: the leading blocks that it has in common with the one before, and the blocks after those. */
  shared: number[];
  own: number[];
}

/** Null if no prompt has blocks. */
export function packPrefixes(prompts: Blocks[]): PackedPrefixes | null {
  const order = [...prompts.keys()]
    .filter((index) => prompts[index]?.length)
    .sort((a, b) => compareBlocks(prompts[a], prompts[b]));
  if (order.length === 0) return null;
  const sorted = order.map((index) => prompts[index]!);
  const shared = sorted.map((blocks, i) => {
    const end = blocks.findIndex((block, at) => block !== sorted[i - 1]?.[at]);
    return end < 0 ? blocks.length : end;
  });
  return { order, shared, own: sorted.map((blocks, i) => blocks.length - shared[i]!) };
}

/** Prompts that share just what the packed ones did, and nothing with those of another `copy`. */
export function unpackPrefixes({ order, shared, own }: PackedPrefixes, copy: number): Blocks[] {
  const prompts: Blocks[] = [];
  let blocks: number[] = [];
  order.forEach((index, i) => {
    blocks = blocks.slice(0, shared[i]);
    // A block is only ever compared with those at the same depth, so one id serves for all that a prompt adds.
    for (let added = 0; added < own[i]!; added++) blocks.push(copy * order.length + i);
    prompts[index] = blocks;
  });
  return prompts;
}
