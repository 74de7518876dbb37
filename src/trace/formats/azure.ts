import type { TraceFormat } from './format.js';

export const azure: TraceFormat = {
  name: 'azure',
  fields: ['TIMESTAMP', 'ContextTokens', 'GeneratedTokens'],
  time: 'TIMESTAMP',
  read: (fields, unit) => ({
    timeS: fields.time('TIMESTAMP', unit),
    inputTokens: fields.tokens('ContextTokens'),
    outputTokens: fields.tokens('GeneratedTokens'),
  }),
};
