import { randomInt } from 'node:crypto';
import type { TraceSpec } from '../spec/schema.js';
import { hash32 } from '../support/random.js';
import type { ChatText, PlannedRequest } from '../workload/types.js';
import type { Target } from './target.js';

/** Each id takes four characters and a comma, so that a token is written with one store. */
const ID_BYTES = 5;
const MAX_ID = 10_000;
/** Assumed when the size is unknown: no vocabulary in use is smaller. */
const SMALLEST_VOCABULARY = 980;

/** The ids that prompts draw on, `to` excluded. Special and byte tokens lie at a vocabulary's two ends. */
export function tokenRange(vocabSize: number | null): { from: number; to: number } {
  const to = Math.min(MAX_ID, Math.ceil(0.9 * (vocabSize ?? SMALLEST_VOCABULARY)));
  // Most vocabularies are past those tokens by 300; Mistral's and Gemma's need up to 1,256.
  return { from: to > 3000 ? 1500 : Math.min(300, Math.floor(0.9 * to)), to };
}

/** Writes request bodies. Each writer has a salt of its own, so no replay meets another's prompts in a cache. */
export class BodyWriter {
  /** The four characters of each usable id, as one number. */
  private readonly spellings: Uint32Array;
  private readonly salt = randomInt(2 ** 31);
  private unique = 0;

  constructor(
    private readonly target: Target,
    private readonly blockTokens: number,
    private readonly conversationId: TraceSpec['conversation_id'] = {},
  ) {
    const { from, to } = tokenRange(target.vocabSize);
    const text = Buffer.from(
      Array.from({ length: to - from }, (_, i) => String(from + i).padStart(4)).join(''),
    );
    this.spellings = Uint32Array.from({ length: to - from }, (_, i) => text.readUInt32LE(4 * i));
  }

  headers(plan: PlannedRequest): Record<string, string> {
    const header = this.conversationId?.header;
    return header ? { [header]: this.idOf(plan) } : {};
  }

  write(plan: PlannedRequest): Buffer {
    if (plan.text)
      return Buffer.from(JSON.stringify({ ...this.fields(plan), ...this.chat(plan.text, plan.family) }));
    const head = Buffer.from(`${JSON.stringify(this.fields(plan)).slice(0, -1)},"prompt":[`);
    const body = Buffer.allocUnsafe(head.length + ID_BYTES * plan.inputTokens + 1).fill(',');
    head.copy(body);
    this.writePrompt(new DataView(body.buffer, body.byteOffset + head.length), plan);
    body.write(']}', body.length - 2);
    return body;
  }

  private idOf({ family, conversation }: PlannedRequest): string {
    return `${this.salt.toString(36)}-${family}-${conversation}`;
  }

  /** The salt opens the first message, which keeps the text's own shared prefixes within one family. */
  private chat({ messages: [first, ...rest], tools }: ChatText, family: number): object {
    const salt = `[${hash32(this.salt, family).toString(36)}] `;
    const { content } = first!;
    const salted = Array.isArray(content)
      ? [{ type: 'text', text: salt }, ...(content as unknown[])]
      : salt + (typeof content === 'string' ? content : '');
    // The tools only count towards the prompt: parsing calls would need a flag on the engine, and hold tokens back.
    return {
      messages: [{ ...first, content: salted }, ...rest],
      ...(tools && { tools, tool_choice: 'none' }),
    };
  }

  private fields(plan: PlannedRequest): Record<string, unknown> {
    const { outputTokens } = plan;
    const idPath = this.conversationId?.field?.split('.');
    return {
      model: this.target.model,
      max_tokens: outputTokens,
      min_tokens: outputTokens,
      ignore_eos: true,
      // Left out, these would come from the model's generation config.
      temperature: 0,
      top_p: 1,
      stream: true,
      stream_options: { include_usage: true, continuous_usage_stats: true },
      ...this.target.extraFields,
      ...(idPath?.reduceRight<unknown>((value, name) => ({ [name]: value }), this.idOf(plan)) as object),
    };
  }

  private writePrompt(prompt: DataView, { blocks, family, inputTokens }: PlannedRequest): void {
    let at = 0;
    for (let k = 0; k < blocks.length && at < inputTokens; k++) {
      const end = Math.min(inputTokens, Math.round((k + 1) * this.blockTokens));
      this.writeTokens(prompt, at, end, hash32(this.salt, family, blocks[k]!));
      at = end;
    }
    this.writeTokens(prompt, at, inputTokens, hash32(this.salt, 'unique', this.unique++));
  }

  /** An inline xorshift generator: this loop runs for every prompt token of a probe. */
  private writeTokens(prompt: DataView, from: number, to: number, seed: number): void {
    const { spellings } = this;
    let state = seed || 1;
    for (let at = from; at < to; at++) {
      state ^= state << 13;
      state ^= state >>> 17;
      state ^= state << 5;
      prompt.setUint32(ID_BYTES * at, spellings[((state >>> 16) * spellings.length) >>> 16]!, true);
    }
  }
}
