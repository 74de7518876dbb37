import { childrenOf, type Path } from '../../support/plain-data.js';

/** The part at a path through maps and lists, or undefined where the data has another shape. */
export function partAt(data: unknown, path: Path): unknown {
  return path.reduce(
    (part, key) =>
      typeof part === 'object' && part !== null && Object.hasOwn(part, key)
        ? (part as Record<string, unknown>)[key]
        : undefined,
    data,
  );
}

/** The path of each entry of the map or list at a path. */
export function pathsIn(tree: { get(path: Path): unknown }, path: Path): Path[] {
  return childrenOf(tree.get(path)).map(([key]) => [...path, key]);
}

/** A scalar as text; undefined for anything else. */
export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean'
    ? String(value)
    : undefined;
}
