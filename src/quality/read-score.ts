import { isMap } from '../support/plain-data.js';

/** The number under a dotted key. A name may hold dots and commas itself, as lm-eval's `acc,none` does. */
export function scoreAtKey(data: unknown, key: string): number | undefined {
  if (!isMap(data) && !Array.isArray(data)) return undefined;
  for (const [name, value] of Object.entries(data)) {
    if (name === key && Number.isFinite(value)) return value as number;
    const deeper = key.startsWith(`${name}.`) ? scoreAtKey(value, key.slice(name.length + 1)) : undefined;
    if (deeper !== undefined) return deeper;
  }
  return undefined;
}

/** The number that the pattern's group captures in a line of output. */
export function scoreInLine(line: string, pattern: RegExp): number | undefined {
  const text = pattern.exec(line)?.[1]?.trim();
  return text && Number.isFinite(Number(text)) ? Number(text) : undefined;
}
