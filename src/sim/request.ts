import { hash32 } from '../support/random.js';
import { PAGE_TOKENS } from '../twin/rank.js';
import type { SimulatedRequest } from '../twin/types.js';

const DEFAULT_MAX_TOKENS = 16;

/** A request that the server refuses. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export interface Served {
  names: string[];
  maxContext: number;
  vocabSize: number;
}

export interface Completion extends SimulatedRequest {
  model: string;
  chat: boolean;
  stream: boolean;
  /** A stream ends with an event that holds the token counts. */
  streamsUsage: boolean;
  /** A decoder will fetch its KV. */
  handsOver: boolean;
  /** What a prefill worker said of it. */
  prefilled: { cachedTokens: number } | null;
}

interface Body {
  model?: unknown;
  prompt?: unknown;
  messages?: unknown;
  max_tokens?: unknown;
  max_completion_tokens?: unknown;
  stream?: unknown;
  stream_options?: { include_usage?: unknown } | null;
  cache_salt?: unknown;
  kv_transfer_params?: {
    do_remote_decode?: unknown;
    do_remote_prefill?: unknown;
    cached_tokens?: unknown;
  } | null;
}

/** Reads the body of a completion or a chat completion, and refuses what vLLM refuses. */
export function readCompletion(json: unknown, chat: boolean, served: Served): Completion {
  if (typeof json !== 'object' || json === null) throw new ApiError(400, 'The body must be a JSON object.');
  const body = json as Body;
  const model = body.model ?? served.names[0];
  if (typeof model !== 'string' || !served.names.includes(model)) {
    throw new ApiError(404, `The model ${JSON.stringify(model)} does not exist.`);
  }
  const tokens = chat ? tokenize(chatText(body.messages)) : promptTokens(body.prompt, served.vocabSize);
  if (tokens.length === 0) throw new ApiError(400, 'The prompt cannot be empty.');
  const outputTokens = (chat ? body.max_completion_tokens : null) ?? body.max_tokens ?? DEFAULT_MAX_TOKENS;
  if (!isIndex(outputTokens) || outputTokens < 1) throw new ApiError(400, 'max_tokens must be at least 1.');
  if (tokens.length + outputTokens > served.maxContext) {
    throw new ApiError(
      400,
      `This model's maximum context length is ${served.maxContext} tokens. However, you requested ` +
        `${outputTokens} output tokens and your prompt contains ${tokens.length} input tokens.`,
    );
  }
  const transfer = body.kv_transfer_params;
  return {
    inputTokens: tokens.length,
    outputTokens,
    family: 0,
    blocks: pageHashes(tokens, typeof body.cache_salt === 'string' ? body.cache_salt : ''),
    model,
    chat,
    stream: body.stream === true,
    streamsUsage: body.stream_options?.include_usage === true,
    handsOver: transfer?.do_remote_decode === true,
    prefilled:
      transfer?.do_remote_prefill === true ? { cachedTokens: Number(transfer.cached_tokens) || 0 } : null,
  };
}

function promptTokens(prompt: unknown, vocabSize: number): number[] {
  if (typeof prompt === 'string') return tokenize(prompt);
  if (!Array.isArray(prompt) || !prompt.every(isIndex)) {
    throw new ApiError(400, 'prompt must be one text or one list of token ids.');
  }
  const stranger = prompt.find((id) => id >= vocabSize);
  if (stranger !== undefined) throw new ApiError(400, `Token id ${stranger} is out of vocabulary.`);
  return prompt;
}

function chatText(messages: unknown): string {
  if (!Array.isArray(messages)) throw new ApiError(400, 'messages must be a list.');
  return (messages as ({ content?: unknown } | null)[])
    .flatMap((message) => message?.content ?? [])
    .map((part) => (typeof part === 'string' ? part : (part as { text?: unknown } | null)?.text))
    .filter((text) => typeof text === 'string')
    .join(' ');
}

/** One token for each word. */
function tokenize(text: string): number[] {
  return (text.match(/\S+/g) ?? []).map((word) => hash32(word));
}

/** One id for each whole page of tokens. */
function pageHashes(tokens: number[], salt: string): number[] {
  const seed = hash32(salt);
  return Array.from({ length: Math.floor(tokens.length / PAGE_TOKENS) }, (_, page) => {
    let hash = seed;
    for (let i = page * PAGE_TOKENS; i < (page + 1) * PAGE_TOKENS; i++) {
      hash = Math.imul(hash ^ (hash >>> 15) ^ tokens[i]!, 0x9e3779b1);
    }
    return hash;
  });
}

function isIndex(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}
