import type { ModelShape } from '../study/study.js';
import { clamp } from '../support/numbers.js';
import type { GpuFigures } from './gpus.js';
import { type Deployment, type KvCost, parameters, weightParts } from './memory.js';
import type { Batch, StepLaw } from './types.js';

/** Factors on each kind of cost, for fitting to measurements. 1 is the prior. */
export interface Coefficients {
  /** Reading weights. */
  weights: number;
  /** Reading the KV cache. */
  kv: number;
  /** Scheduling and kernel launches, once a step. */
  overhead: number;
  /** Sampling and bookkeeping, for each decoding sequence. */
  sequence: number;
  /** The latency of collectives between GPUs. */
  communication: number;
  /** Multiplying by weights, which is most of prefill. */
  compute: number;
  /** The arithmetic of attention, which grows with the square of a prompt. */
  attention: number;
  /** Moving activations, through memory and between GPUs. */
  link: number;
  /** Launching kernels one by one, in a step whose prompts are too long for a captured graph. */
  eager: number;
}

export const PRIOR: Coefficients = {
  weights: 1,
  kv: 1,
  overhead: 1,
  sequence: 1,
  communication: 1,
  compute: 1,
  attention: 1,
  link: 1,
  eager: 1,
};

// The shares of data-sheet figures that kernels reach.
const BANDWIDTH_SHARE = 0.8;
const MATMUL_SHARE = 0.6;
const ATTENTION_SHARE = 0.5;
const LINK_SHARE = 0.6;
/** An expert's slice this narrow runs at half speed. */
const HALF_SPEED_EXPERT_WIDTH = 256;

/** How often a layer's norms, residuals and conversions read or write a token's hidden state, on every GPU. */
const HIDDEN_STATE_PASSES = 16;
/** Experts are not equally popular: the shape of a gamma distribution of their chances. */
const EXPERT_EVENNESS = 2;

const GRAPH_PREFILL_TOKENS = 100;
const EAGER_LAYER_MS = { dense: 0.3, experts: 0.8 };
const STEP_OVERHEAD_MS = 0.5;
const LAYER_OVERHEAD_MS = 0.03;
const SEQUENCE_OVERHEAD_MS = 0.005;
/** A collective's latency, for each doubling of its GPUs. */
const HOP_MS = 0.005;

export interface RooflineInputs {
  model: ModelShape;
  gpu: GpuFigures;
  deployment: Deployment;
  kv: KvCost;
}

/**
 * Step time from first principles. Ranks that step together wait for the slowest one's attention and dense layers,
 * then run the experts on the tokens of all.
 */
export function rooflineLaw(inputs: RooflineInputs, factors: Partial<Coefficients> = {}): StepLaw {
  const coefficients = { ...PRIOR, ...factors };
  const rates = ratesOf(inputs, coefficients);
  const rankMs = rankLaw(inputs, rates, coefficients);
  const expertsMs = expertsLaw(inputs, rates);
  const { pp, maxBatchedTokens } = inputs.deployment;
  const eagerMs =
    coefficients.eager * inputs.model.layers * EAGER_LAYER_MS[inputs.model.experts ? 'experts' : 'dense'];
  const micro: Batch = { decodes: 0, prefillTokens: 0, contextTokens: 0, prefillPairs: 0 };

  /** A pipeline has one part of the batch on each stage, and a step is one part's way through all of them. */
  function microBatch(batch: Batch): Batch {
    const chunks = Math.ceil(batch.prefillTokens / maxBatchedTokens);
    const parts = clamp(batch.decodes + chunks, 1, pp);
    micro.decodes = batch.decodes / parts;
    micro.contextTokens = batch.contextTokens / parts;
    micro.prefillTokens = batch.prefillTokens / Math.max(1, chunks);
    micro.prefillPairs = batch.prefillPairs / Math.max(1, chunks);
    return micro;
  }

  return (batches) => {
    let slowestMs = 0;
    let tokens = 0;
    let isEager = false;
    for (const whole of batches) {
      const batch = pp > 1 ? microBatch(whole) : whole;
      slowestMs = Math.max(slowestMs, rankMs(batch));
      tokens += batch.decodes + batch.prefillTokens;
      isEager ||= batch.prefillTokens > GRAPH_PREFILL_TOKENS;
    }
    // The host launches kernels while the GPU runs earlier ones.
    return roof(isEager ? eagerMs : 0, slowestMs + expertsMs(tokens));
  };
}

interface Rates {
  msPerWeightByte: number;
  msPerFlop(bytesPerParameter: number): number;
  /** An all-reduce of hidden states over some GPUs. */
  allReduce(gpus: number): { fixedMs: number; msPerToken: number };
}

function ratesOf(
  { model, gpu }: RooflineInputs,
  { weights, compute, communication, link }: Coefficients,
): Rates {
  return {
    msPerWeightByte: weights / (gpu.memoryGbPerS * 1e6 * BANDWIDTH_SHARE),
    msPerFlop: (bytes) => compute / (tflopsFor(gpu, bytes) * 1e9 * MATMUL_SHARE),
    allReduce: (gpus) => ({
      fixedMs: communication * HOP_MS * Math.log2(gpus),
      msPerToken: (link * 4 * model.hidden_size * (1 - 1 / gpus)) / (gpu.linkGbPerS * 1e6 * LINK_SHARE),
    }),
  };
}

/** Weights of fewer bits than the GPU can multiply are widened to 16 first. */
function tflopsFor(gpu: GpuFigures, bytesPerParameter: number): number {
  if (bytesPerParameter < 1) return gpu.fp4Tflops ?? gpu.bf16Tflops;
  return bytesPerParameter === 1 ? gpu.fp8Tflops : gpu.bf16Tflops;
}

/** All but the routed experts. */
function rankLaw(inputs: RooflineInputs, rates: Rates, scale: Coefficients): (batch: Batch) => number {
  const { model, gpu, deployment, kv } = inputs;
  const { tp, pp } = deployment;
  const allStages = { ...deployment, pp: 1 };
  const [counts, bytes] = [parameters(model, allStages), weightParts(model, allStages)];
  const headBytes = (2 * model.vocab_size * model.hidden_size) / tp;
  const readMs = (bytes.attention + bytes.mlp + headBytes) * rates.msPerWeightByte;
  const computeMsPerToken =
    2 * counts.attention * rates.msPerFlop(model.bytes_per_parameter.attention) +
    2 * counts.mlp * rates.msPerFlop(model.bytes_per_parameter.mlp);

  const msPerKvByte = (scale.kv * pp) / (gpu.memoryGbPerS * 1e6 * BANDWIDTH_SHARE);
  const { latent, cache } = model;
  const headWidth = latent ? latent.nope_dim + latent.rope_dim + latent.value_dim : 2 * model.head_dim;
  const pairFlops = (2 * (cache?.full_layers || model.layers) * model.attention_heads * headWidth) / tp;
  const msPerPair = (scale.attention * pairFlops) / (gpu.bf16Tflops * 1e9 * ATTENTION_SHARE);

  const reduce = rates.allReduce(tp);
  const reductions = 2 * model.layers - (model.experts?.layers ?? 0);
  const handOver = rates.allReduce(2);
  const fixedMs =
    scale.overhead * (STEP_OVERHEAD_MS * pp + LAYER_OVERHEAD_MS * model.layers) +
    reductions * reduce.fixedMs +
    (pp - 1) * handOver.fixedMs;
  const passBytes = HIDDEN_STATE_PASSES * 2 * model.hidden_size * model.layers;
  const linkMsPerToken =
    reductions * reduce.msPerToken +
    (pp - 1) * handOver.msPerToken +
    (scale.link * passBytes) / (gpu.memoryGbPerS * 1e6 * BANDWIDTH_SHARE);
  const msPerDecode = scale.sequence * SEQUENCE_OVERHEAD_MS + kv.bytesPerSequence * msPerKvByte;
  const msPerContextToken = kv.bytesPerToken * msPerKvByte;

  return ({ decodes, prefillTokens, contextTokens, prefillPairs }) =>
    fixedMs +
    roof(readMs, (decodes + prefillTokens) * computeMsPerToken) +
    (decodes + prefillTokens) * linkMsPerToken +
    decodes * msPerDecode +
    contextTokens * msPerContextToken +
    prefillPairs * msPerPair;
}

/** Sliced experts share the work evenly but run narrow kernels; whole ones wait for the GPU that drew the most. */
function expertsLaw({ model, deployment }: RooflineInputs, rates: Rates): (tokens: number) => number {
  const { experts } = model;
  if (!experts) return () => 0;
  const { tp, dp, expertParallel } = deployment;
  const gpus = tp * dp;
  const allStages = { ...deployment, pp: 1 };
  const chosenShare = experts.per_token / experts.count;

  const narrowness = 1 + HALF_SPEED_EXPERT_WIDTH / (expertParallel ? experts.width : experts.width / gpus);
  const readAllMs = weightParts(model, allStages).experts * rates.msPerWeightByte;
  const flopsPerToken = 2 * parameters(model, allStages).experts * chosenShare;
  const computeMsPerToken = flopsPerToken * rates.msPerFlop(model.bytes_per_parameter.mlp) * narrowness;
  // The largest of n like draws lies about sqrt(2 ln n) deviations above their mean.
  const spread = expertParallel ? (2 * Math.log(gpus) * gpus) / experts.per_token : 0;
  const exchange = rates.allReduce(gpus);
  // Across data-parallel ranks, tokens are gathered before the experts and scattered after them.
  const fixedMs = experts.layers * exchange.fixedMs * (dp > 1 ? 2 : 1);
  const linkMsPerToken = experts.layers * exchange.msPerToken;

  return (tokens) => {
    if (tokens === 0) return 0;
    const imbalance = Math.min(gpus, 1 + Math.sqrt(spread / tokens));
    const passedOver =
      (1 - chosenShare) * (1 + ((tokens - 1) * chosenShare) / EXPERT_EVENNESS) ** -EXPERT_EVENNESS;
    const touchedShare = Math.min(1, (1 - passedOver) * imbalance);
    return (
      fixedMs +
      roof(readAllMs * touchedShare, tokens * computeMsPerToken * imbalance) +
      tokens * linkMsPerToken
    );
  };
}

/** The slower of two things that overlap, with the rounded knee that real kernels have. */
function roof(oneMs: number, otherMs: number): number {
  return Math.sqrt(oneMs * oneMs + otherMs * otherMs);
}
