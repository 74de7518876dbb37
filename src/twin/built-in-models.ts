import { modelShapeOf } from '../spec/model-shape.js';
import type { ModelShape } from '../study/study.js';

export const BUILT_IN_MODELS = ['dense', 'moe'] as const;

const SHARED = {
  num_attention_heads: 32,
  head_dim: 128,
  vocab_size: 131_072,
  max_position_embeddings: 262_144,
};

const CONFIGS = {
  /** 8 billion parameters in BF16. */
  dense: { num_hidden_layers: 32, hidden_size: 4096, num_key_value_heads: 8, intermediate_size: 14_336 },
  /** 30 billion parameters in FP8, of which a token uses 3. */
  moe: {
    num_hidden_layers: 48,
    hidden_size: 2048,
    num_key_value_heads: 4,
    num_experts: 128,
    num_experts_per_tok: 8,
    moe_intermediate_size: 768,
    quantization_config: { quant_method: 'fp8' },
  },
};

/** A shape for `sim` to serve when the model has no `config.json`. */
export function builtInModel(name: (typeof BUILT_IN_MODELS)[number]): ModelShape {
  return modelShapeOf({ ...SHARED, ...CONFIGS[name] })!;
}
