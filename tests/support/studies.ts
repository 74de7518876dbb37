import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { seededRandom } from '../../src/support/random.js';
import { scratchFile } from './files.js';

/** A Mooncake trace of 40 short requests a second. */
export function shortTrace(seconds = 1.5, seed = 1) {
  const random = seededRandom(seed);
  const rows = Array.from({ length: seconds * 40 }, (_, index) => ({
    timestamp: Math.floor((index + random()) * 25),
    input_length: 200 + Math.floor(random() * 300),
    output_length: 4 + Math.floor(random() * 8),
    hash_ids: [index],
  }));
  return scratchFile('trace.jsonl', rows.map((row) => JSON.stringify(row)).join('\n'));
}

let studies = 0;

/**
 * A quick simulated study whose baseline passes at the top of its load range. Its model id is unique, so that no
 * other study's baseline is reused and `processesOf` can find its engines.
 */
export function simSpec({ args = {}, engine = {}, search = {}, seconds = 1.5, ...rest } = {}) {
  const name = `study-${process.pid}-${++studies}`;
  return {
    name,
    model: { id: `model-of-${name}-` },
    engine: { kind: 'sim', args, ...engine },
    trace: { path: shortTrace(seconds), window: 'all' },
    slo: { ttft_ms: 1000, tpot_ms: 200 },
    search: { sampling_u: [0, 1], max_trials: 1, confirm: false, ...search },
    ...rest,
  };
}

export function specFile(spec) {
  return scratchFile('spec.json', JSON.stringify(spec, null, 2));
}

export function storedResult(store, name) {
  const path = join(store, name, 'summary.json');
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : null;
}

/** The ids of the live processes that have this text in their command line. */
export function processesOf(text) {
  const commandLine = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && commandLine(pid).includes(text));
}
