import { seededRandom } from '../../src/support/random.js';
import { scratchFile } from './files.js';

const [LAYERS, WIDTH, HEADS, FEED_FORWARD, CONTEXT] = [2, 64, 4, 128, 8192];
const ALIGNMENT = 32;

const LETTERS = [...'abcdefghijklmnopqrstuvwxyz'];
const BYTES = Array.from({ length: 256 }, (_, i) => `<0x${i.toString(16).toUpperCase().padStart(2, '0')}>`);
const NOT_WORDS = ['<unk>', '<s>', '</s>', ...BYTES];
const WORDS = ['', ...LETTERS, ...LETTERS.flatMap((a) => LETTERS.map((b) => a + b))].map(
  (word) => `▁${word}`,
);
const TOKENS = [...NOT_WORDS, ...WORDS];

const raw = (array) => Buffer.from(array.buffer);
const u32 = (value) => raw(Uint32Array.of(value));
const u64 = (value) => raw(BigUint64Array.of(BigInt(value)));
const text = (value) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);

/** GGUF's value types: each one's number, and how it is written. */
const U32 = { id: 4, write: u32 };
const I32 = { id: 5, write: u32 };
const F32 = { id: 6, write: (value) => raw(Float32Array.of(value)) };
const TEXT = { id: 8, write: text };
const listOf = (type) => ({
  id: 9,
  write: (items) =>
    Buffer.concat([u32(type.id), u64(items.length), ...items.map((item) => type.write(item))]),
});

const METADATA = [
  ['general.architecture', TEXT, 'llama'],
  ['llama.context_length', U32, CONTEXT],
  ['llama.embedding_length', U32, WIDTH],
  ['llama.block_count', U32, LAYERS],
  ['llama.feed_forward_length', U32, FEED_FORWARD],
  ['llama.attention.head_count', U32, HEADS],
  ['llama.attention.layer_norm_rms_epsilon', F32, 1e-5],
  ['tokenizer.ggml.model', TEXT, 'llama'],
  ['tokenizer.ggml.tokens', listOf(TEXT), TOKENS],
  ['tokenizer.ggml.scores', listOf(F32), TOKENS.map(() => 0)],
  // Unknown, control, byte and normal tokens.
  ['tokenizer.ggml.token_type', listOf(I32), [2, 3, 3, ...BYTES.map(() => 6), ...WORDS.map(() => 1)]],
  ['tokenizer.chat_template', TEXT, 'chatml'],
];

/** Each tensor's name and sizes, the fastest-changing first. */
const TENSORS = [
  ['token_embd', WIDTH, TOKENS.length],
  ['output_norm', WIDTH],
  ['output', WIDTH, TOKENS.length],
  ...Array.from({ length: LAYERS }, (_, layer) =>
    [
      ...['attn_norm', 'ffn_norm'].map((name) => [name, WIDTH]),
      ...['attn_q', 'attn_k', 'attn_v', 'attn_output'].map((name) => [name, WIDTH, WIDTH]),
      ...['ffn_gate', 'ffn_up'].map((name) => [name, WIDTH, FEED_FORWARD]),
      ['ffn_down', FEED_FORWARD, WIDTH],
    ].map(([name, ...sizes]) => [`blk.${layer}.${name}`, ...sizes]),
  ).flat(),
];

function weights(name, [columns, rows]) {
  if (rows === undefined) return new Float32Array(columns).fill(1);
  const random = seededRandom(name);
  const isHead = name === 'output';
  const values = Float32Array.from({ length: columns * rows }, () => (random() - 0.5) * (isHead ? 2 : 0.1));
  // Words must always outscore byte tokens, as a stray byte is not valid text.
  return isHead ? values.fill(0, 0, NOT_WORDS.length * columns) : values;
}

/** Writes a Llama model of under 1 MB with random weights, which llama.cpp loads at once. Gives its path. */
export function tinyGguf() {
  const parts = [Buffer.from('GGUF'), u32(3), u64(TENSORS.length), u64(METADATA.length)];
  for (const [key, type, value] of METADATA) parts.push(text(key), u32(type.id), type.write(value));
  const data = [];
  let offset = 0;
  for (const [name, ...sizes] of TENSORS) {
    const float32 = u32(0);
    parts.push(text(`${name}.weight`), u32(sizes.length), ...sizes.map(u64), float32, u64(offset));
    data.push(raw(weights(name, sizes)));
    offset += data.at(-1).length; // Every size is a multiple of the alignment.
  }
  const head = Buffer.concat(parts);
  const padding = Buffer.alloc((ALIGNMENT - (head.length % ALIGNMENT)) % ALIGNMENT);
  return scratchFile('tiny.gguf', Buffer.concat([head, padding, ...data]));
}
