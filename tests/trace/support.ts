import { specSchema } from '../../src/spec/schema.js';
import { InputError } from '../../src/support/errors.js';
import { describeTrace } from '../../src/trace/describe.js';
import { readWindow } from '../../src/trace/window.js';
import { scratchFile } from '../support/files.js';

export function traceSpec(path, keys = {}) {
  return specSchema.shape.trace.parse({ path, ...keys });
}

/** Describes a trace with this content and reads its window. The file's name gives no format away. */
export async function load(content, window = 'all', keys = {}) {
  const spec = traceSpec(scratchFile('trace', content), { window: window ?? undefined, ...keys });
  const description = await describeTrace(spec);
  return { ...description, ...(await readWindow(spec, description.windows[0])) };
}

export async function problemsOf(promise) {
  const error = await promise.then(
    () => new Error('The trace was accepted.'),
    (error) => error,
  );
  if (!(error instanceof InputError)) throw error;
  return error.problems;
}

export function jsonl(objects) {
  return objects.map((object) => `${JSON.stringify(object)}\n`).join('');
}

/** A Mooncake trace with requests at these seconds. Input lengths count up from 1, so that they name the rows. */
export function arrivingAt(seconds) {
  return jsonl(
    seconds.map((at, i) => ({ timestamp: Math.round(at * 1000), input_length: i + 1, output_length: 5 })),
  );
}

export function range(count, step = 1) {
  return Array.from({ length: count }, (_, i) => i * step);
}
