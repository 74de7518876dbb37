/** The way from the top of some JSON-like data to one of its parts. List items go by their index. */
export type Path = readonly string[];

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The entries of a map or a list; none for anything else. */
export function childrenOf(value: unknown): [string, unknown][] {
  return typeof value === 'object' && value !== null ? Object.entries(value) : [];
}

/** The part at a dotted key, or undefined where the data has another shape. */
export function valueAt(data: unknown, key: string): unknown {
  return key.split('.').reduce((part, name) => (isMap(part) ? part[name] : undefined), data);
}

/** JSON with sorted keys, so that equal data gives equal text. */
export function canonicalJson(data: unknown): string {
  return JSON.stringify(data, (_, value: unknown) =>
    isMap(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}

export function jsonOrUndefined(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
