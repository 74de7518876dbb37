import { estimateTokens, tokensIn } from '../text.js';
import type { StatedRow, TraceFormat } from './format.js';

const ROLES = new Map([
  ['system', 'system'],
  ['human', 'user'],
  ['user', 'user'],
]);

/** Each reply is one request, whose prompt is all that was said before it. */
export const shareGpt: TraceFormat = {
  name: 'sharegpt',
  fields: ['conversations'],
  read(fields) {
    const turns: StatedRow[] = [];
    const messages: { role: string; content: string }[] = [];
    for (const message of fields.list('conversations')) {
      const role = ROLES.get(message.text('from').toLowerCase()) ?? 'assistant';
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
