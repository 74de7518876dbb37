import type { FlagValue } from '../spec/schema.js';
import type { Space } from '../study/config.js';

/** The powers of two from `low` to `high`, and the baseline's own value, ascending. */
export function ladder(baseline: number, low: number, high: number): number[] {
  const values = new Set([baseline]);
  for (let value = 1; value <= high; value *= 2) if (value >= low) values.add(value);
  return [...values].sort((a, b) => a - b);
}

/** A space of those flags that have a choice. */
export function spaceOf(choices: Record<string, FlagValue[]>): Space {
  return Object.fromEntries(
    Object.entries(choices)
      .filter(([, values]) => values.length > 1)
      .map(([flag, values]) => [`args.${flag}`, values]),
  );
}
