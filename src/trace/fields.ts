import { isMap } from '../support/plain-data.js';
import type { ChatText } from '../workload/types.js';
import { parseDateTime } from './dates.js';
import { jsonValue, namesOf } from './names.js';
import { quoted } from './problems.js';

const MAX_TOKENS = 10_000_000;
/** Nearly every count is written so, and needs none of the checks below. */
const PLAIN_COUNT = /^\d{1,7}$/;
const DECIMAL = /^[+-]?\d+([.,]\d+)?(e[+-]?\d+)?$/i;
const GROUPED = /^[1-9]\d{0,2}([,. '’\u00a0\u202f])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?$/;
/** One thousand, or one? */
const AMBIGUOUS = /^[1-9]\d{0,2}[.,]\d{3}$/;
const UNGROUPED = 'a number with no mark that could be a decimal or a thousands separator';

const PER_SECOND = { s: 1, ms: 1e3, us: 1e6, ns: 1e9 };
export type TimeUnit = keyof typeof PER_SECOND;

/** The fields of one row, read by type. A bad one is reported, and a stand-in lets the others be checked. */
export class Fields {
  constructor(
    private readonly valueOf: (name: string) => unknown,
    private readonly report: (message: string) => void,
    private readonly decimalComma = false,
  ) {}

  tokens(name: string): number {
    const value = this.value(name);
    if (typeof value === 'string' && PLAIN_COUNT.test(value)) return Number(value);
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

  /** In seconds: a date and time, counted from 1970, or a number, whose unit must be known. */
  time(name: string, unit: TimeUnit | undefined): number {
    const value = this.value(name);
    if (typeof value === 'string' && value.includes(':')) {
      const time = parseDateTime(value);
      if (typeof time === 'number') return time;
      const expected =
        time === 'ambiguous' ? 'a date whose day and month cannot be swapped' : 'a date and time';
      return this.bad(name, value, `${expected}, such as 2024-05-10 18:15:46.68`);
    }
    if (unit) return this.number(name) / PER_SECOND[unit];
    return this.bad(name, value, 'a date and time, or a number and its unit in trace.time_unit');
  }

  /** Optional. A length of time, in seconds. */
  span(name: string, unit: TimeUnit): number | undefined {
    if (!this.has(name)) return undefined;
    const span = this.number(name);
    return span < 0 ? this.bad(name, span, 'a time of 0 or more') : span / PER_SECOND[unit];
  }

  /** Users' words, which no message quotes. */
  text(name: string): string {
    const value = this.valueOf(name);
    if (typeof value === 'string') return value;
    this.report(`${name}: expected text`);
    return '';
  }

  chat(messagesName: string, toolsName: string): ChatText {
    const [messages, tools] = [this.items(messagesName), this.value(toolsName)];
    if (messages?.length && messages.every((message) => isMap(message) && typeof message.role === 'string')) {
      return {
        messages: messages as ChatText['messages'],
        ...(Array.isArray(tools) && tools.length > 0 && { tools }),
      };
    }
    this.report(`${namesOf(messagesName)[0]}: expected a list of messages, each with a role`);
    return { messages: [] };
  }

  /** The objects of a list. Their problems name their place in it. */
  list(name: string): Fields[] {
    const items = this.items(name);
    if (!items?.every(isMap)) {
      this.report(`${name}: expected a list of objects`);
      return [];
    }
    return items.map(
      (item, at) =>
        new Fields(
          (field) => jsonValue(item, field),
          (message) => this.report(`${name}[${at}].${message}`),
        ),
    );
  }

  has(name: string): boolean {
    return this.value(name) !== undefined;
  }

  refuse(name: string, expected: string): void {
    this.bad(name, this.value(name), expected);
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
    if (!this.has(name)) return undefined;
    const items = this.items(name) ?? [NaN];
    if (items.every(Number.isInteger)) return items as number[];
    const ids = items.map((id) => toNumber(id, false));
    if (ids.every(Number.isInteger)) return ids;
    this.report(`${name}: expected a list of whole numbers`);
    return undefined;
  }

  /** In a table, a list is JSON in one cell. */
  private items(name: string): unknown[] | null {
    const value = this.value(name);
    const list = typeof value === 'string' ? parsedJson(value) : value;
    return Array.isArray(list) ? list : null;
  }

  value(name: string): unknown {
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

  private bad(field: string, value: unknown, expected: string): number {
    const name = namesOf(field).find((one) => this.has(one)) ?? namesOf(field)[0];
    this.report(
      value === undefined ? `${name} is missing` : `${name}: expected ${expected}, not ${quoted(value)}`,
    );
    return NaN;
  }
}

/** Undefined for anything but JSON. The parser's own message would quote the text. */
export function parsedJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function toNumber(value: unknown, decimalComma: boolean): number {
  if (typeof value !== 'string') return typeof value === 'number' ? value : NaN;
  if (DECIMAL.test(value) && (decimalComma || !value.includes(','))) return Number(value.replace(',', '.'));
  const separator = GROUPED.exec(value)?.[1];
  return separator ? Number(value.replaceAll(separator, '').replace(',', '.')) : NaN;
}
