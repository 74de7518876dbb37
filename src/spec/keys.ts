import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { minBy } from '../support/numbers.js';
import type { Path } from '../support/plain-data.js';
import { ROLE_NAMES, specSchema } from './schema.js';

/** Every dotted key that a spec may hold, without list indices. */
export const SPEC_KEYS: readonly string[] = [...new Set(keysOf(specSchema))];

/** The maps whose keys are the user's own: flags, variables and knobs. */
export const OPEN_MAPS: readonly string[] = [
  'engine.args',
  'engine.env',
  ...ROLE_NAMES.flatMap((role) => [`engine.roles.${role}.args`, `engine.roles.${role}.env`]),
  'search.space',
];

function keysOf(schema: unknown): string[] {
  if (schema instanceof z.ZodObject) {
    return Object.entries(schema.shape).flatMap(([name, part]) => [
      name,
      ...keysOf(part).map((key) => `${name}.${key}`),
    ]);
  }
  if (schema instanceof z.ZodUnion) return schema.options.flatMap(keysOf);
  const wrappers = [z.ZodOptional, z.ZodDefault, z.ZodPrefault, z.ZodArray];
  return wrappers.some((wrapper) => schema instanceof wrapper)
    ? keysOf((schema as z.ZodOptional).unwrap())
    : [];
}

/** The known word that `typed` most likely stands for. */
export function closestWord(typed: string, known: readonly string[]): string | undefined {
  const plain = (word: string): string => word.toLowerCase().replace(/[^a-z0-9]/g, '');
  const slips = (word: string): number => distance(plain(typed), plain(word));
  const near = known.filter(
    (word) =>
      slips(word) <= Math.min(2, word.length / 2) ||
      (plain(typed).length >= 3 &&
        (plain(word).includes(plain(typed)) || plain(typed).includes(plain(word)))),
  );
  return minBy(near, slips);
}

/** What to write in place of the unknown key `name` under `parent`. */
export function adviceOnKey(parent: Path, name: string): string {
  const prefix = parent.flatMap((part) => (/^\d+$/.test(part) ? [] : `${part}.`)).join('');
  const siblings = SPEC_KEYS.filter((key) => key.startsWith(prefix))
    .map((key) => key.slice(prefix.length))
    .filter((key) => !key.includes('.'));
  if (SPEC_KEYS.includes(prefix + name)) return `write it as nested maps, one for each part of the name`;
  const misplaced = SPEC_KEYS.find((key) => key === name || key.endsWith(`.${name}`));
  const meant = closestWord(name, siblings) ?? misplaced;
  if (meant) return `did you mean ${meant}?`;
  if (prefix === 'engine.') return "the engine's own flags go under engine.args";
  return siblings.length > 0 ? `the keys here are ${siblings.join(', ')}` : 'remove it';
}
