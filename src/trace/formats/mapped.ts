import type { TraceSpec } from '../../spec/schema.js';
import { estimateTokens } from '../text.js';
import type { TraceFormat } from './format.js';

type Columns = NonNullable<TraceSpec['columns']>;

/** A format that is no more than the names of its fields. With `messages`, the prompt's length may be left out. */
export function mappedFormat(name: string, columns: Columns, required: (string | undefined)[]): TraceFormat {
  const { time, input_tokens, output_tokens, messages, conversation } = columns;
  const tools = messages?.replace(/[^.|]+(?=\||$)/g, 'tools');
  return {
    name,
    fields: required.filter((field) => field !== undefined),
    time,
    read(fields, unit) {
      const text = messages === undefined ? undefined : fields.chat(messages, tools!);
      const counted = input_tokens !== undefined && fields.has(input_tokens);
      return {
        timeS: time !== undefined && fields.has(time) ? fields.time(time, unit) : undefined,
        inputTokens: text && !counted ? estimateTokens(text) : fields.tokens(input_tokens!),
        outputTokens: fields.tokens(output_tokens),
        session: conversation === undefined ? undefined : fields.id(conversation),
        text,
      };
    },
  };
}

const LENGTHS = { input_tokens: 'num_prefill_tokens', output_tokens: 'num_decode_tokens' };

export const shareGptLengths = mappedFormat('sharegpt-lengths', LENGTHS, Object.values(LENGTHS));

const inRequest = (name: string): string => [name, `body.${name}`, `request.${name}`].join('|');
const inUsage = (name: string): string => [name, `usage.${name}`, `response.usage.${name}`].join('|');

const LOG = {
  time: 'timestamp|time|created_at|created|response.created',
  messages: inRequest('messages'),
  input_tokens: `${inUsage('prompt_tokens')}|${inUsage('input_tokens')}`,
  output_tokens: [
    inUsage('completion_tokens'),
    inUsage('output_tokens'),
    inRequest('max_completion_tokens'),
    inRequest('max_tokens'),
  ].join('|'),
  conversation: 'conversation_id|session_id',
};

/** Requests to a chat endpoint, as gateways and batch files hold them. */
export const requestLog = mappedFormat('messages', LOG, [LOG.messages]);
