// Prints the demo's trace, in Mooncake's format: node scripts/demo-trace.js > examples/demo-trace.jsonl
// The traffic is invented: short answers about long documents, behind a few shared system prompts.
import { seededRandom } from '../dist/support/random.js';

const DURATION_MS = 12_000;
const REQUESTS_PER_SECOND = 85;
const BLOCK_TOKENS = 512;
const SYSTEM_PROMPTS = 4;

const random = seededRandom('demo trace');
const between = (low, high) => Math.round(low * (high / low) ** random());
let nextBlock = SYSTEM_PROMPTS;

for (let atMs = 0; atMs < DURATION_MS; atMs -= (Math.log(1 - random()) * 1000) / REQUESTS_PER_SECOND) {
  const inputTokens = between(700, 3000);
  const ownBlocks = Array.from({ length: Math.ceil(inputTokens / BLOCK_TOKENS) - 1 }, () => nextBlock++);
  const request = {
    timestamp: Math.round(atMs),
    input_length: inputTokens,
    output_length: between(8, 24),
    hash_ids: [Math.floor(random() * SYSTEM_PROMPTS), ...ownBlocks],
  };
  console.log(JSON.stringify(request));
}
