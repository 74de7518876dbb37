import type { Problem } from '../support/errors.js';
import { childrenOf, type Path } from '../support/plain-data.js';

/** Every trial's input repeats the spec, and a Temporal history is bounded. */
export const MAX_SPEC_CHARACTERS = 128 * 1024;
export const MAX_SPEC_DEPTH = 16;

/** Why the data is no spec, whatever its keys are. It is safe to walk data that passes, and this stops early. */
export function sizeProblem(input: unknown): Problem | undefined {
  let characters = 0;
  const inspect = (value: unknown, path: Path): Problem | undefined => {
    const name = path.at(-1) ?? '';
    characters += name.length + (typeof value === 'string' ? value.length : 0) + 4;
    if (characters > MAX_SPEC_CHARACTERS) {
      return {
        message: `the spec holds more than ${MAX_SPEC_CHARACTERS} characters; put long values in files`,
      };
    }
    if (path.length > MAX_SPEC_DEPTH) {
      return { key: path.slice(0, 3).join('.'), message: `nested more than ${MAX_SPEC_DEPTH} levels deep` };
    }
    if (name === '__proto__') return { key: path.join('.'), message: 'this name is reserved' };
    if (name.includes('\0') || (typeof value === 'string' && value.includes('\0'))) {
      return { key: path.join('.'), message: 'holds a NUL character, which no program can be given' };
    }
    for (const [key, child] of childrenOf(value)) {
      const problem = inspect(child, [...path, key]);
      if (problem) return problem;
    }
    return undefined;
  };
  return inspect(input, []);
}
