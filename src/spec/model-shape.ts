import type { ModelShape } from '../study/study.js';

type Fields = Record<string, unknown>;

/** Fields of caches that the rules here would get wrong: compressed, shared between layers, or Mamba's. */
const UNKNOWN_CACHE_FIELD =
  /^(compress_ratios|num_kv_shared_layers|hybrid_|attn_layer_|attn_type_list|linear_attn_config|layers_block_type|block_configs|attention_chunk_size|global_head_dim|multi_query|mamba_d_state|ssm_state_size|state_size)/;

/** Reads a Hugging Face `config.json`. Null if it does not describe a transformer language model. */
export function modelShapeOf(configJson: unknown): ModelShape | null {
  const outer = fieldsOf(configJson);
  const config = { ...outer, ...fieldsOf(outer.text_config) };
  const layers = size(config, 'num_hidden_layers');
  const hidden = size(config, 'hidden_size');
  const heads = size(config, 'num_attention_heads');
  const vocabulary = size(config, 'vocab_size');
  if (!layers || !hidden || !heads || !vocabulary) return null;

  const quantization = fieldsOf(config.quantization_config);
  const block = quantization.weight_block_size;
  return {
    layers,
    hidden_size: hidden,
    attention_heads: heads,
    kv_heads: size(config, 'num_key_value_heads') ?? heads,
    head_dim: size(config, 'head_dim') ?? Math.ceil(hidden / heads),
    vocab_size: vocabulary,
    max_context: maxContextOf(config),
    intermediate_size: size(config, 'intermediate_size') ?? 4 * hidden,
    tied_embeddings: config.tie_word_embeddings === true,
    experts: expertsOf(config, layers),
    latent: latentOf(config),
    cache: cacheOf(config, layers),
    bytes_per_parameter: bytesPerParameter(quantization, config.expert_dtype),
    quantization_block: Array.isArray(block) && isSize(block[0]) ? block[0] : null,
  };
}

function maxContextOf(config: Fields): number | null {
  const stated = size(config, 'max_position_embeddings');
  const rope = fieldsOf(config.rope_scaling ?? config.rope_parameters);
  const original = size(rope, 'original_max_position_embeddings');
  // YaRN is usually switched on by adding its block, leaving the stated length as it was.
  const isYarn = (rope.rope_type ?? rope.type) === 'yarn';
  if (!isYarn || !original || typeof rope.factor !== 'number') return stated ?? null;
  return Math.max(stated ?? 0, Math.floor(original * rope.factor));
}

function expertsOf(config: Fields, layers: number): ModelShape['experts'] {
  const count = size(config, 'num_experts', 'n_routed_experts', 'num_local_experts');
  const width = size(config, 'moe_intermediate_size', 'intermediate_size');
  if (!count || count === 1 || !width) return null;
  const denseLayers =
    (size(config, 'first_k_dense_replace') ?? 0) +
    (Array.isArray(config.mlp_only_layers) ? config.mlp_only_layers.length : 0);
  const every = size(config, 'decoder_sparse_step', 'moe_layer_freq', 'interleave_moe_layer_step') ?? 1;
  return {
    count,
    per_token: Math.min(count, size(config, 'num_experts_per_tok', 'experts_per_token') ?? 1),
    width,
    shared_width:
      size(config, 'shared_expert_intermediate_size') ?? (size(config, 'n_shared_experts') ?? 0) * width,
    layers: Math.max(0, Math.floor((layers - denseLayers) / every)),
  };
}

function latentOf(config: Fields): ModelShape['latent'] {
  const rank = size(config, 'kv_lora_rank');
  if (!rank) return null;
  return {
    kv_rank: rank,
    query_rank: size(config, 'q_lora_rank') ?? 0,
    rope_dim: size(config, 'qk_rope_head_dim') ?? 0,
    nope_dim: size(config, 'qk_nope_head_dim') ?? 0,
    value_dim: size(config, 'v_head_dim') ?? 0,
    index_dim: size(config, 'index_head_dim') ?? 0,
  };
}

function cacheOf(config: Fields, layers: number): ModelShape['cache'] {
  if (Object.entries(config).some(([name, value]) => value && UNKNOWN_CACHE_FIELD.test(name))) return null;
  const window = config.use_sliding_window === false ? 0 : (size(config, 'sliding_window') ?? 0);
  const { full, sliding, linear } = layerCounts(config, layers, window > 0);
  if (full + sliding === 0 || full + sliding + linear !== layers) return null;
  const stateValues = ['linear_num_value_heads', 'linear_key_head_dim', 'linear_value_head_dim'].reduce(
    (product, name) => product * (size(config, name) ?? 0),
    1,
  );
  return {
    full_layers: window ? full : full + sliding,
    sliding_layers: window ? sliding : 0,
    sliding_window: window,
    state_bytes: linear * stateValues * (config.mamba_ssm_dtype === 'float32' ? 4 : 2),
  };
}

function layerCounts(
  config: Fields,
  layers: number,
  slides: boolean,
): { full: number; sliding: number; linear: number } {
  const types = config.layer_types;
  if (Array.isArray(types)) {
    const count = (kind: string): number => types.filter((type) => type === `${kind}_attention`).length;
    return { full: count('full'), sliding: count('sliding'), linear: count('linear') };
  }
  const interval = size(config, 'full_attention_interval');
  const full = Math.floor(
    layers / (interval ?? (slides ? (size(config, 'sliding_window_pattern') ?? Infinity) : 1)),
  );
  return interval ? { full, sliding: 0, linear: layers - full } : { full, sliding: layers - full, linear: 0 };
}

function bytesPerParameter(quantization: Fields, expertType: unknown): ModelShape['bytes_per_parameter'] {
  const bytes = (bits: number): number => (bits < 8 ? bits + 0.25 : bits) / 8;
  const bits = weightBits(quantization);
  const skipped = JSON.stringify([quantization.modules_to_not_convert, quantization.ignore]);
  return {
    attention: /self_attn(\.?\*)?"/.test(skipped) ? 2 : bytes(bits),
    mlp: bytes(expertType === 'fp4' ? 4 : bits),
  };
}

function weightBits(quantization: Fields): number {
  const group = fieldsOf(Object.values(fieldsOf(quantization.config_groups))[0]);
  const stated = size(quantization, 'bits', 'w_bit') ?? size(fieldsOf(group.weights), 'num_bits');
  if (stated) return stated;
  const method = JSON.stringify([quantization.quant_method, quantization.quant_algo]);
  if (/fp4|int4|awq|gptq/i.test(method) || quantization.load_in_4bit === true) return 4;
  return /fp8|int8/i.test(method) || quantization.load_in_8bit === true ? 8 : 16;
}

function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : {};
}

function isSize(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) > 0;
}

/** The first of the named fields that holds a positive whole number. */
function size(fields: Fields, ...names: string[]): number | undefined {
  return names.map((name) => fields[name]).find(isSize);
}
