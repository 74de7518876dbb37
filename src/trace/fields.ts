import { parseDateTime } from './dates.js';
import { quoted } from './problems.js';

const MAX_TOKENS = 10_000_000;
const DECIMAL = /^[+-]?\d+([.,]\d+)?(e[+-]?\d+)?$/i;
const GROUPED = /^[1-9]\d{0,2}([,. '’\u00a0\u202f])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?$/;
/** One thousand, or one? */
const AMBIGUOUS = /^[1-9]\d{0,2}[.,]\d{3}$/;
const UNGROUPED = 'a number with no mark that could be a decimal or a thousands separator';

/** A field's name without what people vary: letter case, spaces and punctuation. */
export function plainName(name: string): string {
  return name.toLowerCase().replace(/[^a-z0-9]/g, '');
}

/** The fields of one row, read by type. A bad one is reported, and a stand-in lets the others be checked. */
export class Fields {
  constructor(
    private readonly valueOf: (name: string) => unknown,
    private readonly report: (message: string) => void,
    private readonly decimalComma = false,
  ) {}

  tokens(name: string): number {
    const value = this.value(name);
    if (this.isAmbiguous(value, '.')) return this.bad(name, value, UNGROUPED);
    const count = toNumber(value, this.decimalComma);
    if (Number.isInteger(count) && count >= 0 && count <= MAX_TOKENS) return count;
    return this.bad(name, value, `a whole number of tokens from 0 to ${MAX_TOKENS}`);
  }

  number(name: string): number {
    const value = this.value(name);
    if (this.isAmbiguous(value)) return this.bad(name, value, UNGROUPED);
    const number = toNumber(value, this.decimalComma);
    return Number.isFinite(number) ? number : this.bad(name, value, 'a number');
  }

  /** Seconds since 1970. */
  dateTime(name: string): number {
    const value = this.value(name);
    const time = typeof value === 'string' ? parseDateTime(value) : 'invalid';
    if (typeof time === 'number') return time;
    const expected =
      time === 'ambiguous' ? 'a date whose day and month cannot be swapped' : 'a date and time';
    return this.bad(name, value, `${expected}, such as 2024-05-10 18:15:46.68`);
  }

  /** Optional. */
  id(name: string): string | undefined {
    const value = this.value(name);
    if (typeof value === 'string' || typeof value === 'number') return String(value);
    if (value !== undefined) this.bad(name, value, 'a number or a string');
    return undefined;
  }

  /** Optional. */
  blockIds(name: string): number[] | undefined {
    const value = this.value(name);
    if (value === undefined) return undefined;
    const ids = Array.isArray(value) ? value.map((id) => toNumber(id, false)) : [NaN];
    if (ids.every(Number.isInteger)) return ids;
    this.report(`${name}: expected a list of whole numbers`);
    return undefined;
  }

  private value(name: string): unknown {
    const value = this.valueOf(name);
    const trimmed = typeof value === 'string' ? value.trim() : value;
    return trimmed === '' || trimmed === null ? undefined : trimmed;
  }

  /** Either mark is in doubt where commas may be decimal; elsewhere only `doubtful` is. */
  private isAmbiguous(value: unknown, doubtful?: string): boolean {
    return (
      typeof value === 'string' && AMBIGUOUS.test(value) && (this.decimalComma || value.at(-4) === doubtful)
    );
  }

  private bad(name: string, value: unknown, expected: string): number {
    this.report(
      value === undefined ? `${name} is missing` : `${name}: expected ${expected}, not ${quoted(value)}`,
    );
    return NaN;
  }
}

function toNumber(value: unknown, decimalComma: boolean): number {
  if (typeof value !== 'string') return typeof value === 'number' ? value : NaN;
  if (DECIMAL.test(value) && (decimalComma || !value.includes(','))) return Number(value.replace(',', '.'));
  const separator = GROUPED.exec(value)?.[1];
  return separator ? Number(value.replaceAll(separator, '').replace(',', '.')) : NaN;
}
