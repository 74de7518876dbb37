import type { TraceFormat } from './format.js';

const NO_PARENT = '-1';

export const bailian: TraceFormat = {
  name: 'bailian',
  fields: ['chat_id', 'timestamp', 'input_length', 'output_length'],
  blockTokens: 16,
  time: 'timestamp',
  read(fields, unit = 's') {
    const parent = fields.id('parent_chat_id');
    return {
      timeS: fields.time('timestamp', unit),
      inputTokens: fields.tokens('input_length'),
      outputTokens: fields.tokens('output_length'),
      id: fields.id('chat_id'),
      parent: parent === NO_PARENT ? undefined : parent,
      // An id hashes its block alone, not the prefix before it: only a common leading run is a cache hit.
      blocks: fields.blockIds('hash_ids'),
    };
  },
};
