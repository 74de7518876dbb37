import type { TraceFormat } from './format.js';

export const azure: TraceFormat = {
  name: 'azure',
  container: 'csv',
  fields: ['TIMESTAMP', 'ContextTokens', 'GeneratedTokens'],
  dated: true,
  read: (fields) => ({
    timeS: fields.dateTime('TIMESTAMP'),
    inputTokens: fields.tokens('ContextTokens'),
    outputTokens: fields.tokens('GeneratedTokens'),
  }),
};
