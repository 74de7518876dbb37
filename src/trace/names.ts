import { isMap } from '../support/plain-data.js';

const MAX_NAMES_KEPT = 10_000;

/** A field's name without what people vary: letter case, spaces and punctuation. */
export const plainName = remembered((name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, ''));

/** The ways to a field that is written as in `TraceFormat.fields`. */
export const namesOf = remembered((field) => field.split('|'));
const stepsOf = remembered((name) => name.split('.'));

/** A field of a JSON object, however its name is spelled. */
export function jsonValue(object: Record<string, unknown>, field: string): unknown {
  if (Object.hasOwn(object, field)) return object[field];
  for (const name of namesOf(field)) {
    const steps = stepsOf(name);
    const value = spelledAs(object, name) ?? (steps.length > 1 ? steps.reduce(spelledAs, object) : undefined);
    if (value !== undefined && value !== null) return value;
  }
  return undefined;
}

function spelledAs(object: unknown, name: string): unknown {
  if (!isMap(object)) return undefined;
  const plain = plainName(name);
  for (const key in object) if (plainName(key) === plain) return object[key];
  return undefined;
}

/** Every row asks about the same few names. */
function remembered<T>(compute: (name: string) => T): (name: string) => T {
  const known = new Map<string, T>();
  return (name) => {
    let value = known.get(name);
    if (value !== undefined) return value;
    if (known.size === MAX_NAMES_KEPT) known.clear();
    known.set(name, (value = compute(name)));
    return value;
  };
}
