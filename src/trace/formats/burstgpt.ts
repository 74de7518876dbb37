import type { TraceFormat } from './format.js';

export const burstGpt: TraceFormat = {
  name: 'burstgpt',
  fields: ['Timestamp', 'Request tokens', 'Response tokens'],
  time: 'Timestamp',
  read: (fields, unit = 's') => ({
    timeS: fields.time('Timestamp', unit),
    inputTokens: fields.tokens('Request tokens'),
    outputTokens: fields.tokens('Response tokens'),
    session: fields.id('Session ID'),
    elapsedS: fields.span('Elapsed time', unit),
  }),
};
