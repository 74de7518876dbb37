import type { EngineKind } from '../spec/schema.js';
import type { EngineAdapter } from './adapter.js';
import { llamaCpp } from './llama-cpp/index.js';
import { sglang } from './sglang/index.js';
import { sim } from './sim.js';
import { trtllmDynamo } from './trtllm/dynamo.js';
import { trtllm } from './trtllm/index.js';
import { vllm } from './vllm/index.js';

const ADAPTERS: Record<EngineKind, EngineAdapter> = {
  vllm,
  sglang,
  trtllm,
  'trtllm-dynamo': trtllmDynamo,
  'llama.cpp': llamaCpp,
  sim,
};

export function adapterFor(kind: EngineKind): EngineAdapter {
  return ADAPTERS[kind];
}

/** The engine that signs its `/v1/models` so, if that tells. */
export function adapterOwning(modelOwner: string): EngineAdapter | undefined {
  return Object.values(ADAPTERS).find((adapter) => adapter.modelOwner === modelOwner);
}
