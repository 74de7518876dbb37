import type { Problem } from '../support/errors.js';
import { childrenOf, isMap, valueAt } from '../support/plain-data.js';
import { specSchema, studyName } from './schema.js';

// Rules across keys. They read the input as it was written, so that they still apply when other keys are wrong.

export function* sloProblems(input: unknown): Iterable<Problem> {
  const has = (key: string): boolean => valueAt(input, key) !== undefined;
  const limitsPace = has('slo.tpot_ms') || has('slo.max_stall_ms');
  if (has('slo.ttft_ms') || has('slo.e2e_ms') || (has('load') && !limitsPace)) return;
  if (valueAt(input, 'trace.request_mode') === 'prefill_only') {
    yield {
      key: 'slo.ttft_ms',
      message: 'prefill_only needs a TTFT limit: a reply of one token has no TPOT',
    };
  } else if (!limitsPace) {
    yield {
      key: 'slo',
      message:
        'a search needs a limit: set slo.ttft_ms or slo.tpot_ms, or measure one fixed load with `load`',
    };
  }
}

export function* ttftStepProblems(input: unknown): Iterable<Problem> {
  const steps = valueAt(input, 'slo.ttft_ms');
  if (!Array.isArray(steps)) return;
  let previous = 0;
  for (const [index, step] of steps.entries()) {
    if (!isMap(step)) continue;
    const bound = step.max_input_tokens;
    if (bound === undefined && index < steps.length - 1) {
      yield { key: `slo.ttft_ms.${index}`, message: 'only the last step may leave out max_input_tokens' };
    } else if (typeof bound === 'number') {
      if (previous > 0 && bound <= previous) {
        const key = `slo.ttft_ms.${index}.max_input_tokens`;
        yield { key, message: `steps must ascend, but ${bound} follows ${previous}` };
      }
      previous = bound;
    }
  }
}

function* traceProblems(input: unknown): Iterable<Problem> {
  const has = (key: string): boolean => (valueAt(input, `trace.${key}`) ?? '') !== '';
  const conflicts = [
    ['windows', 'window'],
    ['path', 'synthetic'],
    ['columns', 'synthetic'],
    ['time_unit', 'synthetic'],
  ] as const;
  for (const [key, other] of conflicts.filter((keys) => keys.every(has))) {
    yield { key: `trace.${key}`, message: `conflicts with trace.${other}; remove one of the two` };
  }
}

export function* loadProblems(input: unknown): Iterable<Problem> {
  yield* traceProblems(input);
  const bounds = valueAt(input, 'search.sampling_u');
  const [low, high] = Array.isArray(bounds) ? (bounds as unknown[]) : [];
  if (typeof low === 'number' && typeof high === 'number' && low >= high) {
    const fix = low === high ? '; for one fixed load, use load.sampling_u' : '';
    yield { key: 'search.sampling_u', message: `the first bound must be below the second${fix}` };
  }
  if (valueAt(input, 'load') === undefined) return;
  // A parsed spec holds the search's defaults, so they are no conflict; nor is a count of one.
  const defaults = specSchema.shape.search.parse(undefined);
  for (const name of ['space', 'sampling_u', 'concurrency', 'max_probes', 'max_trials'] as const) {
    const value = valueAt(input, `search.${name}`);
    if (value !== undefined && value !== defaults[name] && value !== 1) {
      yield {
        key: `search.${name}`,
        message: 'conflicts with `load`, which measures only the baseline at one load; remove one of the two',
      };
    }
  }
}

/** Written so that it can only be a path from some folder: `./x`, `../x` or `~/x`. */
export function isSpelledRelative(text: string): boolean {
  return /^(\.\.?|~)(\/|$)/.test(text);
}

/** A host does not know where the spec's file was. */
export function* pathProblems(input: unknown): Iterable<Problem> {
  const program = childrenOf(valueAt(input, 'engine.command'))[0]?.[1];
  if (program === '') yield { key: 'engine.command.0', message: 'must name a program' };
  const candidates: [key: string, value: unknown, isPath: (text: string) => boolean][] = [
    ['trace.path', valueAt(input, 'trace.path'), Boolean],
    ['model.config', valueAt(input, 'model.config'), Boolean],
    ['model.id', valueAt(input, 'model.id'), isSpelledRelative],
    ['engine.command.0', program, (text) => text.includes('/')],
    ['seed_from', valueAt(input, 'seed_from'), (text) => text !== '' && !studyName.safeParse(text).success],
  ];
  for (const [key, value, isPath] of candidates) {
    if (typeof value === 'string' && isPath(value) && !value.startsWith('/')) {
      yield { key, message: 'must be an absolute path here; `redline check SPEC --emit` writes such a spec' };
    }
  }
}
