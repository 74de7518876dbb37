export function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

export function mean(values: readonly number[]): number {
  return sum(values) / values.length;
}

export function clamp(value: number, low: number, high: number): number {
  return Math.min(high, Math.max(low, value));
}

/** The smallest of the ascending values that has at least `share` of them at or below it. */
export function quantile(ascending: ArrayLike<number>, share: number): number {
  const rank = Math.ceil(share * ascending.length - 1e-9);
  return ascending[clamp(rank - 1, 0, ascending.length - 1)] ?? NaN;
}

/** Rounds to significant digits, to keep stored figures short. */
export function significant(value: number, digits = 4): number {
  return Number(value.toPrecision(digits));
}

/** The first item with the highest `measure`. */
export function maxBy<T>(items: Iterable<T>, measure: (item: T) => number): T | undefined {
  let best: { item: T; value: number } | undefined;
  for (const item of items) {
    const value = measure(item);
    if (!best || value > best.value) best = { item, value };
  }
  return best?.item;
}

/** The first item with the lowest `measure`. */
export function minBy<T>(items: Iterable<T>, measure: (item: T) => number): T | undefined {
  return maxBy(items, (item) => -measure(item));
}
