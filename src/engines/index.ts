import type { EngineKind } from '../spec/schema.js';
import type { EngineAdapter } from './adapter.js';
import { llamaCpp } from './llama-cpp/index.js';
import { sim } from './sim.js';
import { vllm } from './vllm/index.js';

const ADAPTERS: Record<EngineKind, EngineAdapter> = { vllm, 'llama.cpp': llamaCpp, sim };

export function adapterFor(kind: EngineKind): EngineAdapter {
  return ADAPTERS[kind];
}
