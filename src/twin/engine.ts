import type { ModelShape } from '../study/study.js';
import type { GpuFigures } from './gpus.js';
import { type Deployment, memoryPlan } from './memory.js';
import { PAGE_TOKENS } from './rank.js';
import { type Coefficients, rooflineLaw } from './roofline.js';
import type { SchedulerSettings, SimulatedEngine } from './types.js';

export interface EngineDescription extends Pick<
  SchedulerSettings,
  'maxContext' | 'prefixCache' | 'decodeOnly'
> {
  model: ModelShape;
  gpu: GpuFigures;
  deployment: Deployment;
  coefficients?: Coefficients;
}

/** A model on some GPUs, under the roofline law. Null if its architecture fits no rule. */
export function rooflineEngine(description: EngineDescription): SimulatedEngine | null {
  const { model, gpu, deployment, coefficients, maxContext, prefixCache, decodeOnly } = description;
  const memory = memoryPlan(model, deployment, gpu.memoryMib);
  if (!memory) return null;
  return {
    settings: {
      ranks: deployment.dp,
      lockstep: model.experts !== null,
      maxSequences: deployment.maxSequences,
      // Each stage of a pipeline works on a batch of its own.
      maxBatchedTokens: deployment.maxBatchedTokens * deployment.pp,
      kvTokens: memory.kvTokens - (memory.kvTokens % PAGE_TOKENS),
      kvTokensPerSequence: Math.ceil(memory.bytesPerSequence / memory.bytesPerToken),
      maxContext,
      prefixCache,
      decodeOnly,
    },
    law: rooflineLaw({ model, gpu, deployment, kv: memory }, coefficients),
  };
}
