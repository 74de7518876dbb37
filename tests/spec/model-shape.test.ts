import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { modelShapeOf } from '../../src/spec/model-shape.js';

const BASE = { num_hidden_layers: 8, hidden_size: 512, num_attention_heads: 8, vocab_size: 1000 };
const shape = (fields) => modelShapeOf({ ...BASE, ...fields });

describe('modelShapeOf', () => {
  it('derives the heads that a config leaves out, and prefers those that it states', () => {
    expect(shape({})).toMatchObject({ kv_heads: 8, head_dim: 64, experts: null, max_context: null });
    expect(shape({ num_key_value_heads: 2, head_dim: 128 })).toMatchObject({ kv_heads: 2, head_dim: 128 });
  });

  it('reads text_config, with the quantization from outside it', () => {
    const quantization_config = { quant_method: 'fp8', weight_block_size: [128, 128] };
    expect(modelShapeOf({ text_config: BASE, hidden_size: 1, quantization_config })).toMatchObject({
      hidden_size: 512,
      quantization_block: 128,
      bytes_per_parameter: { attention: 1, mlp: 1 },
    });
  });

  it.each(['num_experts', 'n_routed_experts', 'num_local_experts'])('finds experts under %s', (name) => {
    const fields = {
      num_experts_per_tok: 2,
      intermediate_size: 96,
      n_shared_experts: 2,
      first_k_dense_replace: 3,
    };
    expect(shape({ [name]: 16, ...fields }).experts).toEqual({
      count: 16,
      per_token: 2,
      width: 96,
      shared_width: 192,
      layers: 5,
    });
  });

  it.each([
    [{ sliding_window: 64, use_sliding_window: false }, 8, 0],
    [{ sliding_window: 64 }, 0, 8],
    [{ sliding_window: 64, sliding_window_pattern: 4 }, 2, 6],
    [
      { sliding_window: 64, layer_types: Array(4).fill(['sliding_attention', 'full_attention']).flat() },
      4,
      4,
    ],
    [{ full_attention_interval: 4 }, 2, 0],
  ])('counts the layers that cache under %j', (fields, full_layers, sliding_layers) => {
    expect(shape(fields).cache).toMatchObject({ full_layers, sliding_layers });
  });

  it.each([
    { compress_ratios: [4] },
    { hybrid_override_pattern: 'M*' },
    { layer_types: Array(8).fill('mamba') },
  ])('claims no rule for %j', (fields) => expect(shape(fields).cache).toBeNull());

  it.each([
    [{ quant_method: 'awq', bits: 4 }, 0.53, 0.53],
    [{ quant_method: 'gptq', bits: 8 }, 1, 1],
    [{ quant_method: 'compressed-tensors', config_groups: { g: { weights: { num_bits: 8 } } } }, 1, 1],
    [{ quant_method: 'mxfp4', modules_to_not_convert: ['model.layers.*.self_attn'] }, 2, 0.53],
    [{ quant_method: 'fp8', modules_to_not_convert: ['model.layers.0.self_attn.q_norm'] }, 1, 1],
  ])('sizes the weights of %j', (quantization_config, attention, mlp) => {
    expect(shape({ quantization_config }).bytes_per_parameter).toEqual({
      attention: expect.closeTo(attention),
      mlp: expect.closeTo(mlp),
    });
  });

  it('lengthens the context under YaRN only', () => {
    const rope = { factor: 4, original_max_position_embeddings: 32768 };
    const contextUnder = (rope_type) =>
      shape({ max_position_embeddings: 40960, rope_scaling: { ...rope, rope_type } }).max_context;
    expect([contextUnder('yarn'), contextUnder('llama3')]).toEqual([131072, 40960]);
  });

  it.each([null, 'text', [], {}, { ...BASE, hidden_size: '512' }, { ...BASE, num_hidden_layers: 0 }])(
    'gives null for %j',
    (config) => expect(modelShapeOf(config)).toBeNull(),
  );

  it('gives plain JSON whatever the other fields hold', () => {
    const names =
      `text_config quantization_config rope_scaling layer_types sliding_window num_experts head_dim
      intermediate_size kv_lora_rank full_attention_interval mlp_only_layers first_k_dense_replace`.split(
        /\s+/,
      );
    const fields = fc.dictionary(fc.constantFrom(...names), fc.oneof(fc.jsonValue(), fc.nat(20)));
    fc.assert(
      fc.property(fields, (extra) => {
        expect(JSON.parse(JSON.stringify(shape(extra)))).toStrictEqual(shape(extra));
      }),
      { seed: 1 },
    );
  });
});
