import { InputError } from '../../src/support/errors.js';

/** Twenty requests, a second or so apart, with prompts of 100 to 2,000 tokens. */
export const TRACE = Array.from({ length: 20 }, (_, i) =>
  JSON.stringify({ timestamp: i * 1001, input_length: 100 * (i + 1), output_length: 10, hash_ids: [] }),
).join('\n');

/** 2 layers x 2 KV heads x 16 values x (key and value) x 2 bytes: 256 bytes a token. */
export const MODEL_CONFIG = JSON.stringify({
  num_hidden_layers: 2,
  hidden_size: 96,
  num_attention_heads: 6,
  num_key_value_heads: 2,
  vocab_size: 1000,
  max_position_embeddings: 4096,
});

/** A valid spec as written, with these sections replaced. */
export function written(sections = {}) {
  return {
    name: 'study',
    model: { id: 'org/model' },
    engine: { kind: 'vllm' },
    trace: { path: '/traces/day.jsonl' },
    slo: { tpot_ms: 40 },
    ...sections,
  };
}

/** The problems that the call is refused with; none if it succeeds. */
export async function problemsFrom(call) {
  try {
    await call();
    return [];
  } catch (error) {
    if (error instanceof InputError) return error.problems;
    throw error;
  }
}
