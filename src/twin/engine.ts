import type { ModelShape } from '../study/study.js';
import type { GpuFigures } from './gpus.js';
import { type Deployment, type KvCost, memoryPlan } from './memory.js';
import { PAGE_TOKENS } from './rank.js';
import { type Coefficients, rooflineLaw } from './roofline.js';
import type { SchedulerSettings, SimulatedEngine, SplitEngine } from './types.js';

/** Each GPU sends its own slice of the cache, at about the rate of a 400 Gb/s network card. */
const TRANSFER = { fixedMs: 10, bytesPerMs: 40e6 };

export interface EngineDescription extends Pick<
  SchedulerSettings,
  'maxContext' | 'prefixCache' | 'decodeOnly' | 'replicas' | 'prefillAlone'
> {
  model: ModelShape;
  gpu: GpuFigures;
  deployment: Deployment;
  coefficients?: Partial<Coefficients>;
}

/** A model on some GPUs, under the roofline law. Null if its architecture fits no rule. */
export function rooflineEngine(description: EngineDescription): SimulatedEngine | null {
  const memory = memoryPlan(description.model, description.deployment, description.gpu.memoryMib);
  return memory && engineOf(description, memory);
}

/** The same, with a cache of a given size. */
export function engineOf(description: EngineDescription, kv: KvCost & { kvTokens: number }): SimulatedEngine {
  const { model, gpu, deployment, coefficients, maxContext, prefixCache, decodeOnly } = description;
  return {
    settings: {
      ranks: deployment.dp,
      replicas: description.replicas ?? 1,
      lockstep: model.experts !== null,
      maxSequences: deployment.maxSequences,
      // Each stage of a pipeline works on a batch of its own.
      maxBatchedTokens: deployment.maxBatchedTokens * deployment.pp,
      kvTokens: kv.kvTokens - (kv.kvTokens % PAGE_TOKENS),
      kvTokensPerSequence: Math.ceil(kv.bytesPerSequence / kv.bytesPerToken),
      maxContext,
      prefixCache,
      decodeOnly,
      prefillAlone: !!description.prefillAlone && !decodeOnly,
    },
    law: rooflineLaw({ model, gpu, deployment, kv }, coefficients),
  };
}

/** Two engines as a split deployment, for `simulateProbe`. `kv` is the cost on one GPU of the prefill engine. */
export function splitEngine(prefill: SimulatedEngine, decode: SimulatedEngine, kv: KvCost): SplitEngine {
  return {
    prefill,
    decode: { ...decode, settings: { ...decode.settings, decodeOnly: true } },
    transferMs: (tokens) =>
      TRANSFER.fixedMs + (tokens * kv.bytesPerToken + kv.bytesPerSequence) / TRANSFER.bytesPerMs,
  };
}
