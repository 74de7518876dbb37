import { azure } from './azure.js';
import { bailian } from './bailian.js';
import { burstGpt } from './burstgpt.js';
import type { TraceFormat } from './format.js';
import { requestLog, shareGptLengths } from './mapped.js';
import { mooncake } from './mooncake.js';

/**
 * The formats with one request a record. The first that fits is taken: Bailian has all of Mooncake's fields, in
 * other units, so it comes before.
 */
export const FORMATS: TraceFormat[] = [bailian, mooncake, azure, burstGpt, shareGptLengths, requestLog];
