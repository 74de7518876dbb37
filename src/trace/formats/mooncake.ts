import type { TraceFormat } from './format.js';

export const mooncake: TraceFormat = {
  name: 'mooncake',
  container: 'jsonl',
  fields: ['timestamp', 'input_length', 'output_length'],
  blockTokens: 512,
  read: (fields) => ({
    timeS: fields.number('timestamp') / 1000,
    inputTokens: fields.tokens('input_length'),
    outputTokens: fields.tokens('output_length'),
    parent: fields.id('session_id'),
    blocks: fields.blockIds('hash_ids'),
  }),
};
