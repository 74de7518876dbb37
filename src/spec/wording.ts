import type { z } from 'zod';
import type { Problem } from '../support/errors.js';
import { isMap, type Path } from '../support/plain-data.js';
import { adviceOnKey, closestWord } from './keys.js';

const TYPE_WORDS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map of keys',
  record: 'a map of keys',
};

/** Zod's error map: plain words for every issue that the schema does not word itself. */
export function inPlainWords(issue: z.core.$ZodRawIssue): string {
  switch (issue.code) {
    case 'invalid_type':
      if (issue.input === undefined) return 'missing';
      return `expected ${TYPE_WORDS[issue.expected] ?? issue.expected}, not ${sketch(issue.input)}`;
    case 'invalid_value': {
      const known = issue.values.map(String);
      const meant = typeof issue.input === 'string' && closestWord(issue.input, known);
      const expected = `expected ${known.length > 1 ? 'one of ' : ''}${known.join(', ')}`;
      if (issue.input === undefined) return `missing; ${expected}`;
      return `${expected}, not ${sketch(issue.input)}${meant ? `; did you mean ${meant}?` : ''}`;
    }
    case 'too_small':
      if (issue.origin === 'string' || issue.origin === 'array') return 'must not be empty';
      return `must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}, not ${sketch(issue.input)}`;
    case 'too_big':
      return `must be at most ${issue.maximum}, not ${sketch(issue.input)}`;
    default:
      return 'expected text, a finite number, true, false, null, a list or a map';
  }
}

/** Only short, plain text is quoted: anything else could be a misplaced secret. */
function sketch(value: unknown): string {
  if (typeof value === 'string') return /^[\w .,%-]{0,15}$/.test(value) ? `the text "${value}"` : 'text';
  if (Array.isArray(value)) return 'a list';
  return isMap(value) ? 'a map' : String(value);
}

/** One problem for each thing to fix, at the deepest key that explains it. */
export function problemsOf(issues: readonly z.core.$ZodIssue[], parent: Path = []): Problem[] {
  return issues.flatMap((issue): Problem[] => {
    const path = [...parent, ...issue.path.map(String)];
    if (issue.code === 'unrecognized_keys') {
      return issue.keys.map((name) => ({
        key: [...path, name].join('.'),
        message: `unknown key; ${adviceOnKey(path, name)}`,
      }));
    }
    if (issue.code === 'invalid_key') return problemsOf(issue.issues, path);
    if (issue.code === 'invalid_union') {
      const [meant, ...others] = issue.errors.filter((branch) => !branch.some(isOtherForm));
      if (meant && others.length === 0) return problemsOf(meant, path);
    }
    return [{ key: path.join('.'), message: issue.message }];
  });
}

/** The value is not even of the kind that this branch of a union takes. */
function isOtherForm(issue: z.core.$ZodIssue): boolean {
  return issue.path.length === 0 && (issue.code === 'invalid_type' || issue.code === 'invalid_value');
}
