import type { ModelShape } from '../study/study.js';

export const MIB = 2 ** 20;
export const GIB = 2 ** 30;

/** How a model lies on `tp` × `dp` × `pp` GPUs. Attention is sliced `tp` ways within each data-parallel rank. */
export interface Layout {
  tp: number;
  dp: number;
  pp: number;
  /** Each GPU holds whole experts, not a slice of every one. */
  expertParallel: boolean;
}

export const ONE_GPU: Layout = { tp: 1, dp: 1, pp: 1, expertParallel: false };

export type FractionCovers =
  /** Weights, working memory and KV, as a share of the GPU's memory. */
  | 'all'
  /** Weights and KV, as a share of the GPU's memory. Working memory must fit in the rest. */
  | 'weights_and_kv'
  /** KV alone, as a share of what the rest leaves free. */
  | 'kv';

/** The engine settings that decide memory and speed, whatever an engine calls them. */
export interface Deployment extends Layout {
  /** Per data-parallel rank, as is the next. */
  maxSequences: number;
  maxBatchedTokens: number;
  memoryFraction: number;
  /** What that fraction pays for. Default: `all`. */
  fractionCovers?: FractionCovers;
  /** 2, or 1 for an FP8 cache. */
  kvElementBytes: number;
}

export interface Parts {
  embeddings: number;
  attention: number;
  /** Dense MLPs, shared experts and routers. */
  mlp: number;
  experts: number;
}

/** The parameters on one GPU; with no layout, those of the whole model. */
export function parameters(model: ModelShape, { tp, dp, pp, expertParallel }: Layout = ONE_GPU): Parts {
  const { hidden_size: hidden, experts } = model;
  const { count = 0, width = 0, shared_width = 0, layers: expertLayers = 0 } = experts ?? {};
  const mlpWidths = (model.layers - expertLayers) * model.intermediate_size + expertLayers * shared_width;
  const expertsHeld = expertParallel ? Math.ceil(count / (tp * dp)) : count / (tp * dp);
  return {
    // In a pipeline, the embedding and the head are on different stages.
    embeddings: ((model.tied_embeddings || pp > 1 ? 1 : 2) * model.vocab_size * hidden) / tp,
    attention: (model.layers * attentionParameters(model, tp)) / pp,
    mlp: ((3 * hidden * mlpWidths) / tp + expertLayers * hidden * count) / pp,
    experts: (expertLayers * 3 * hidden * width * expertsHeld) / pp,
  };
}

function attentionParameters(model: ModelShape, tp: number): number {
  const { hidden_size: hidden, attention_heads: heads, latent } = model;
  if (!latent) return 2 * hidden * model.head_dim * (heads / tp + kvHeadsPerGpu(model, tp));
  const { kv_rank, query_rank, rope_dim, nope_dim, value_dim } = latent;
  const copied = hidden * (query_rank + kv_rank + rope_dim);
  const perHead =
    (query_rank || hidden) * (nope_dim + rope_dim) + kv_rank * (nope_dim + value_dim) + value_dim * hidden;
  return copied + (heads * perHead) / tp;
}

/** Past one KV head per GPU, heads are copied: more TP no longer shrinks the cache. */
function kvHeadsPerGpu(model: ModelShape, tp: number): number {
  return Math.max(1, model.kv_heads / tp);
}

/** The bytes of each part on one GPU. */
export function weightParts(model: ModelShape, layout: Layout = ONE_GPU): Parts {
  const { embeddings, attention, mlp, experts } = parameters(model, layout);
  const bytes = model.bytes_per_parameter;
  return {
    embeddings: embeddings * 2,
    attention: attention * bytes.attention,
    mlp: mlp * bytes.mlp,
    experts: experts * bytes.mlp,
  };
}

/** The weights on one GPU; with no layout, those of the whole model. */
export function weightBytes(model: ModelShape, layout: Layout = ONE_GPU): number {
  const { embeddings, attention, mlp, experts } = weightParts(model, layout);
  return Math.round(embeddings + attention + mlp + experts);
}

/** For the whole model, before any split and before sliding windows save any. Null if it fits no rule. */
export function kvBytesPerToken(model: ModelShape, elementBytes = 2): number | null {
  if (!model.cache) return null;
  return (model.cache.full_layers + model.cache.sliding_layers) * layerKvBytes(model, 1, elementBytes);
}

function layerKvBytes(model: ModelShape, tp: number, elementBytes: number): number {
  const { latent } = model;
  if (!latent) return 2 * kvHeadsPerGpu(model, tp) * model.head_dim * elementBytes;
  // A sparse model's index is FP8, with a 4-byte scale for each 128 values.
  return (latent.kv_rank + latent.rope_dim) * elementBytes + latent.index_dim * (1 + 4 / 128);
}

/** What a long request takes of one GPU's cache. */
export interface KvCost {
  bytesPerToken: number;
  /** Sliding windows and linear-attention state, which do not grow with the request. */
  bytesPerSequence: number;
}

/** Null if the architecture fits no rule. A model whose layers all slide is costed as if none did. */
export function kvCost(model: ModelShape, { tp, pp, kvElementBytes }: Deployment): KvCost | null {
  if (!model.cache) return null;
  const { full_layers, sliding_layers, sliding_window, state_bytes } = model.cache;
  const layerBytes = layerKvBytes(model, tp, kvElementBytes) / pp;
  const windowBytes = full_layers > 0 ? sliding_layers * sliding_window * layerBytes : 0;
  return {
    bytesPerToken: (full_layers || sliding_layers) * layerBytes,
    bytesPerSequence: windowBytes + state_bytes / (tp * pp),
  };
}

/** How one GPU's memory is spent. */
export interface MemoryPlan extends KvCost {
  weightBytes: number;
  /** Activations, graphs and communication buffers: an estimate. */
  workingBytes: number;
  /** What is left for the cache; negative if the rest does not fit. */
  kvBytes: number;
  /** The cache of one data-parallel rank. */
  kvTokens: number;
}

/** Null if the architecture fits no rule, so that nothing is ruled out for it. */
export function memoryPlan(model: ModelShape, deployment: Deployment, gpuMib: number): MemoryPlan | null {
  const cost = kvCost(model, deployment);
  if (!cost) return null;
  const weights = weightBytes(model, deployment);
  const working = workingBytes(model, deployment);
  const { memoryFraction: fraction, fractionCovers = 'all' } = deployment;
  const kvBytes = {
    all: fraction * gpuMib * MIB - weights - working,
    weights_and_kv: fraction * gpuMib * MIB - weights,
    kv: fraction * (gpuMib * MIB - weights - working),
  }[fractionCovers];
  const kvTokens = Math.max(0, Math.floor(kvBytes / cost.bytesPerToken));
  return { ...cost, weightBytes: weights, workingBytes: working, kvBytes, kvTokens };
}

function workingBytes(model: ModelShape, { tp, dp, pp, maxBatchedTokens, maxSequences }: Deployment): number {
  const { experts } = model;
  const mlpWidth = experts ? experts.per_token * experts.width : model.intermediate_size;
  // The widest point of a layer: a few copies of the hidden state, and the MLP's gate, up and product.
  const activations = maxBatchedTokens * 2 * (4 * model.hidden_size + (3 * mlpWidth) / tp);
  const logits = maxSequences * model.vocab_size * 8;
  const buffers = tp * pp * (experts ? dp : 1) > 1 ? GIB : GIB / 2;
  return activations + logits + buffers;
}
