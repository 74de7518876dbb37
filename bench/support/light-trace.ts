import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { seededRandom } from '../../src/support/random.js';

/** Writes a Mooncake trace of short requests at a steady rate, and returns its path. */
export function lightTrace(dir: string, seconds: number, perSecond: number): string {
  const random = seededRandom(seconds, perSecond);
  const rows = Array.from({ length: seconds * perSecond + 1 }, (_, index) => ({
    timestamp: Math.floor(((index + random() / 2) * 1000) / perSecond),
    input_length: 200 + Math.floor(random() * 100),
    output_length: 8 + Math.floor(random() * 8),
    hash_ids: [index],
  }));
  const path = join(dir, `trace-${seconds}s-${perSecond}.jsonl`);
  writeFileSync(path, rows.map((row) => JSON.stringify(row)).join('\n'));
  return path;
}
