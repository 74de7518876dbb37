import { parseArgs } from 'node:util';
import { benchLlamaCpp } from './llama-cpp.js';
import { benchPublished } from './published.js';
import { benchSpeed } from './speed.js';

const { values, positionals } = parseArgs({
  options: { 'tuning-only': { type: 'boolean' } },
  allowPositionals: true,
});
const PARTS: Record<string, () => void | Promise<void>> = {
  published: () => benchPublished(values['tuning-only'] ?? false),
  'llama-cpp': benchLlamaCpp,
  speed: benchSpeed,
};

for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
  const part = PARTS[name];
  if (!part) throw new Error(`There is no part "${name}"; choose from ${Object.keys(PARTS).join(', ')}.`);
  await part();
}
