import type { Args, FlagValue } from '../spec/schema.js';

export const LOOPBACK = '127.0.0.1';

/**
 * A key as people type it, reduced to a long name with dashes. A short flag with no alias keeps its one dash,
 * and what follows a dot is a path into a JSON value, where underscores matter.
 */
export function plainFlag(
  key: string,
  value: FlagValue,
  aliases: ReadonlyMap<string, string>,
): [string, FlagValue] {
  const [, dashes = '', word = '', path = '', inline] =
    /^(-*)([^.=]*)([^=]*)(?:=(.*))?$/s.exec(key.trim()) ?? [];
  const name = word.replaceAll('_', '-');
  const isShort = name.length === 1 || (dashes === '-' && !name.includes('-'));
  return [(aliases.get(name) ?? (isShort ? `-${name}` : name)) + path, inline ?? value];
}

/** From each long name's other spellings, separated by spaces, to a map for `plainFlag`. */
export function aliasMap(spellings: Record<string, string>): Map<string, string> {
  return new Map(
    Object.entries(spellings).flatMap(([name, others]) => others.split(' ').map((other) => [other, name])),
  );
}

export function wordSet(words: string): Set<string> {
  return new Set(words.trim().split(/\s+/));
}

/** The boolean that a value spells, else the value. */
export function asBoolean(value: FlagValue): FlagValue {
  if (typeof value === 'object') return value;
  if (/^(true|yes|on|1)$/i.test(String(value))) return true;
  return /^(false|no|off|0)$/i.test(String(value)) ? false : value;
}

/** The number that a value spells, else the value. */
export function asNumber(value: FlagValue): FlagValue {
  return typeof value === 'string' && /^-?\d*\.?\d+$/.test(value) ? Number(value) : value;
}

const SIZE_SUFFIXES: Record<string, number> = { k: 1e3, m: 1e6, K: 2 ** 10, M: 2 ** 20 };

/** As `asNumber`, and `8k` is 8000 and `8K` 8192. */
export function asSize(value: FlagValue): FlagValue {
  const [, digits, suffix = ''] = /^(\d*\.?\d+)([kKmM])$/.exec(wordOf(value)) ?? [];
  return digits ? Math.round(Number(digits) * (SIZE_SUFFIXES[suffix] ?? 1)) : asNumber(value);
}

/** A flag's value where it is a positive whole number. */
export function countOf(value: FlagValue | undefined): number | null {
  const number = asNumber(value ?? null);
  return typeof number === 'number' && Number.isInteger(number) && number > 0 ? number : null;
}

/** A reason for each of these flags that is set to something other than a positive whole number. */
export function notCounts(args: Args, flags: string[]): string[] {
  return flags
    .filter((flag) => args[flag] != null && countOf(args[flag]) === null)
    .map((flag) => `${flag} must be a positive whole number, not ${JSON.stringify(args[flag])}`);
}

/** A reason if the flag is set to something other than a share. */
export function notShare(args: Args, flag: string): string[] {
  const share = Number(args[flag] ?? 1);
  if (share > 0 && share <= 1) return [];
  return [`${flag} must be above 0 and at most 1, not ${JSON.stringify(args[flag])}`];
}

/** The product of these flags' counts; one that is left out is 1. */
export function productOf(args: Args, flags: readonly string[]): number {
  return flags.reduce((product, flag) => product * (countOf(args[flag]) ?? 1), 1);
}

/** The user's own flags, then those of redline's that the user has not set. */
export function withAdded(own: Args, added: Args): Args {
  return { ...setFlags(own), ...setFlags(added), ...setFlags(own) };
}

/** The flags that are set: `null` leaves one out. */
export function setFlags(args: Args): Args {
  return Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null));
}

export function dashed(flag: string): string {
  return flag.startsWith('-') ? flag : `--${flag}`;
}

/** Flags for a parser with no `--no-` forms: `false` is left out, and a list is one word for each item. */
export function renderPlain(args: Args): string[] {
  return Object.entries(setFlags(args)).flatMap(([flag, value]) => {
    if (typeof value === 'boolean') return value ? [dashed(flag)] : [];
    const words = (Array.isArray(value) ? value : [value]).map(wordOf);
    return words.length > 0 ? [dashed(flag), ...words] : [];
  });
}

/** One value as one word of a command. */
export function wordOf(value: FlagValue): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** The items of a flag that takes several, as a list or separated by commas. */
export function itemsOf(value: FlagValue | undefined): string[] {
  if (value == null) return [];
  return Array.isArray(value) ? value.map(wordOf) : wordOf(value).split(',');
}
