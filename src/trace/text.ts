import { hash32 } from '../support/random.js';
import type { ChatText } from '../workload/types.js';

// With no tokenizer at hand, text is measured by its bytes. The engine's own counts replace this in results.

const BYTES_PER_TOKEN = 4;
/** What a chat template puts around each message. */
const TOKENS_PER_MESSAGE = 4;

export function tokensIn(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

export function estimateTokens(text: ChatText): number {
  return partsOf(text).reduce((tokens, part) => tokens + TOKENS_PER_MESSAGE + tokensIn(part), 0);
}

/** Ids for the whole blocks of a prompt, so that prompts that begin alike have the same leading ids. */
export function blocksOf(text: ChatText, blockTokens: number): number[] {
  const whole = partsOf(text).join('\n');
  const size = blockTokens * BYTES_PER_TOKEN;
  return Array.from(
    { length: whole.length / size },
    (_, k) => hash32(whole.slice(k * size, (k + 1) * size)) | 0,
  );
}

/** Stands in for a reply of this length that the trace does not hold. */
export function fillerReply(tokens: number): Record<string, unknown> {
  return { role: 'assistant', content: ' and'.repeat(tokens) };
}

function partsOf({ messages, tools }: ChatText): string[] {
  const parts = messages.map(
    ({ content, tool_calls }) => wordsOf(content) + (tool_calls ? JSON.stringify(tool_calls) : ''),
  );
  return tools ? [JSON.stringify(tools), ...parts] : parts;
}

/** Images and sound are left out: their bytes say nothing about their tokens. */
function wordsOf(content: unknown): string {
  const parts: unknown[] = Array.isArray(content)
    ? content.map((part) => (part as { text?: unknown } | null)?.text)
    : [content];
  return parts.filter((part) => typeof part === 'string').join('');
}
