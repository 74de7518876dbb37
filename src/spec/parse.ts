import { InputError, type Problem } from '../support/errors.js';
import { isMap, valueAt } from '../support/plain-data.js';
import { engineProblems } from './engine-rules.js';
import { OPEN_MAPS } from './keys.js';
import { loadProblems, pathProblems, sloProblems, ttftStepProblems } from './rules.js';
import { specSchema, type Spec } from './schema.js';
import { sizeProblem } from './size.js';
import { inPlainWords, problemsOf } from './wording.js';

export interface ParseOptions {
  /** The caller replays one load and searches nothing, so the spec needs no limit. */
  sloOptional?: boolean;
}

/** Fills in the defaults, or throws an InputError with every problem. Its result parses again to itself. */
export function parseSpec(input: unknown, options: ParseOptions = {}): Spec {
  const tooBig = sizeProblem(input);
  if (tooBig) throw new InputError([tooBig]);
  if (!isMap(input)) {
    throw new InputError([{ message: 'a spec is a map with the keys name, model, engine, trace and slo' }]);
  }
  const written = withoutBlanks(input);
  const result = specSchema.safeParse(withSections(written), { error: inPlainWords });
  const problems = [
    ...problemsOf(result.error?.issues ?? []),
    ...(options.sloOptional ? [] : sloProblems(written)),
    ...[ttftStepProblems, loadProblems, pathProblems, engineProblems].flatMap((rule) => [...rule(written)]),
  ];
  if (!result.success || problems.length > 0) throw new InputError(problems.map(withoutPastedValue));
  return result.data;
}

/** A key with nothing after it, as when all the lines below it are commented out, is left out. */
function withoutBlanks(value: unknown, key = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutBlanks(item, key));
  if (!isMap(value) || OPEN_MAPS.includes(key)) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([, child]) => child !== null && child !== undefined)
      .map(([name, child]) => [name, withoutBlanks(child, key ? `${key}.${name}` : name)]),
  );
}

/** So that a missing section is reported by the keys that it needs. */
function withSections(input: unknown): unknown {
  const sections = ['model', 'engine', 'trace'].map((name) => [name, valueAt(input, name) ?? {}] as const);
  return { ...(input as object), ...Object.fromEntries(sections) };
}

/** A key pasted from a shell, such as `HF_TOKEN=...`, carries its value, which may be a secret. */
function withoutPastedValue(problem: Problem): Problem {
  return problem.key ? { ...problem, key: problem.key.replace(/[=\s].*/s, '') } : problem;
}
