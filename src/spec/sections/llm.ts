import { z } from 'zod';
import { positiveDuration } from '../duration.js';

const hasNoSecret = (url: string): boolean => !/^\w+:\/\/[^/]*@|\?/.test(url);

/** An OpenAI-compatible endpoint that may propose the next config. */
export const llm = z.strictObject({
  url: z
    .url({ protocol: /^https?$/, error: 'expected a base URL such as http://localhost:8000/v1' })
    .refine(hasNoSecret, 'a password or a query would be stored with the spec; use api_key.from_env'),
  model: z.string().min(1),
  api_key: z
    .strictObject(
      { from_env: z.string().min(1) },
      'expected { from_env: NAME }, so that the key is never stored',
    )
    .optional(),
  timeout: positiveDuration.default(120),
});

export type LlmSpec = z.output<typeof llm>;
