import { specSchema } from '../../src/spec/schema.js';

export const DENSE = {
  layers: 32,
  hidden_size: 4096,
  attention_heads: 32,
  kv_heads: 8,
  head_dim: 128,
  vocab_size: 128256,
  max_context: 8192,
  experts: null,
  quantization_block: null,
};

export const BLOCK_FP8_MOE = {
  ...DENSE,
  attention_heads: 64,
  kv_heads: 4,
  experts: { count: 128, per_token: 8, width: 1536 },
  quantization_block: 128,
};

export const TRAFFIC = {
  start_s: 0,
  duration_s: 60,
  replay_s: 60,
  requests: 100,
  conversations: 100,
  mean_input_tokens: 500,
  mean_output_tokens: 100,
  max_total_tokens: 2000,
  prefix_reuse: 0.3,
};

export function setting(changes = {}) {
  const hardware = { gpu_kind: 'NVIDIA H100 80GB HBM3', gpu_memory_mib: 81559, gpus: 8 };
  return { hardware, model: DENSE, trace: { windows: [TRAFFIC] }, ...changes };
}

export function specFor(kind, engine = {}, rest = {}) {
  return specSchema.parse({
    name: 'test',
    model: { id: '/models/m' },
    engine: { kind, ...engine },
    trace: { path: '/trace.jsonl' },
    ...rest,
  });
}
