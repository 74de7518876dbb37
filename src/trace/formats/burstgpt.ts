import type { TraceFormat } from './format.js';

export const burstGpt: TraceFormat = {
  name: 'burstgpt',
  container: 'csv',
  fields: ['Timestamp', 'Request tokens', 'Response tokens'],
  read: (fields) => ({
    timeS: fields.number('Timestamp'),
    inputTokens: fields.tokens('Request tokens'),
    outputTokens: fields.tokens('Response tokens'),
    parent: fields.id('Session ID'),
  }),
};
