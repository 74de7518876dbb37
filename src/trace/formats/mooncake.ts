import { estimateTokens } from '../text.js';
import type { StatedRow, TraceFormat } from './format.js';
import type { Fields } from '../fields.js';

/** With AIPerf's extensions: sessions, delays, and text in place of a length. */
export const mooncake: TraceFormat = {
  name: 'mooncake',
  fields: ['input_length|text_input|messages', 'output_length'],
  blockTokens: 512,
  time: 'timestamp',
  delays: true,
  read(fields, unit) {
    if (unit === undefined && looksLikeSeconds(fields.value('timestamp'))) {
      fields.refuse(
        'timestamp',
        'whole milliseconds, as Mooncake has them, or trace.time_unit to say what it is',
      );
    }
    return {
      timeS: fields.has('timestamp') ? fields.time('timestamp', unit ?? 'ms') : undefined,
      ...promptOf(fields),
      outputTokens: fields.tokens('output_length'),
      session: fields.id('session_id'),
      thinkS: fields.span('delay', unit ?? 'ms'),
    };
  },
};

function promptOf(fields: Fields): Pick<StatedRow, 'inputTokens' | 'blocks' | 'text' | 'continues'> {
  if (fields.has('input_length') || !(fields.has('messages') || fields.has('text_input'))) {
    return { inputTokens: fields.tokens('input_length'), blocks: fields.blockIds('hash_ids') };
  }
  const continues = !fields.has('messages');
  const text = continues
    ? { messages: [{ role: 'user', content: fields.text('text_input') }] }
    : fields.chat('messages', 'tools');
  return { inputTokens: estimateTokens(text), text, continues };
}

/** Other logs use these names for seconds: with a fraction, or counted from 1970. */
function looksLikeSeconds(value: unknown): boolean {
  const time = Number(value ?? 0);
  return time % 1 > 0 || (time >= 1e9 && time < 1e10);
}
