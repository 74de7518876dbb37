import { isMap } from '../support/plain-data.js';

type Options = Record<string, unknown>;

/** `over` on top of `base`, at every depth of maps. */
export function merged(base: Options, over: Options): Options {
  const changed = Object.entries(over).map(([name, value]): [string, unknown] => {
    const below = base[name];
    return [name, isMap(below) && isMap(value) ? merged(below, value) : value];
  });
  return { ...base, ...Object.fromEntries(changed) };
}
