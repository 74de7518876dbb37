import { plainName } from '../names.js';
import { estimateTokens, tokensIn } from '../text.js';
import type { StatedRow, TraceFormat } from './format.js';

const SPEAKERS = {
  system: ['system'],
  user: ['human', 'user', 'observation', 'tool'],
  assistant: ['gpt', 'chatgpt', 'bing', 'bard', 'assistant', 'model', 'function_call'],
};
const ROLES = new Map(
  Object.entries(SPEAKERS).flatMap(([role, names]) => names.map((name) => [plainName(name), role] as const)),
);

/** Each reply is one request, whose prompt is all that was said before it. */
export const shareGpt: TraceFormat = {
  name: 'sharegpt',
  fields: ['conversations'],
  read(fields) {
    const turns: StatedRow[] = [];
    const messages: { role: string; content: string }[] = [];
    for (const message of fields.list('conversations')) {
      const role = ROLES.get(plainName(message.text('from')));
      if (!role) {
        message.refuse('from', 'system, human or gpt');
        continue;
      }
      const content = message.has('value') ? message.text('value') : '';
      const last = messages.at(-1);
      if (role === 'assistant' && last?.role === 'user') {
        const text = { messages: [...messages] };
        turns.push({ inputTokens: estimateTokens(text), outputTokens: tokensIn(content), text });
      }
      // Chat templates want roles to alternate, from the user's.
      if (last?.role === role) messages.splice(-1, 1, { role, content: `${last.content}\n${content}` });
      else if (role !== 'assistant' || last?.role === 'user') messages.push({ role, content });
    }
    return { turns };
  },
};
