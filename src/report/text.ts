import { significant } from '../support/numbers.js';

/* eslint-disable no-control-regex */
const ESCAPE_SEQUENCE = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)/g;
const CONTROL = /[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;
/* eslint-enable no-control-regex */

/** One line that cannot move the cursor, retitle the window or reorder the text around it. */
export function plain(text: string): string {
  return text.replace(ESCAPE_SEQUENCE, '').replace(CONTROL, ' ');
}

/** Like `plain`, keeping the line breaks. */
export function plainLines(text: string): string {
  return text.split(/\r?\n/).map(plain).join('\n');
}

/** Like `plain`, for text in which every character matters. */
export function spelledOut(text: string): string {
  return text.replace(CONTROL, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Three significant digits, and all of a whole part. */
export function figure(value: number): string {
  const rounded = Math.abs(value) >= 100 ? Math.round(value) : significant(value, 3);
  return rounded.toLocaleString('en-US', { maximumFractionDigits: 10 });
}

/** Rounded down, so that a share just short of its target never reads as the target. */
export function percent(share: number): string {
  return `${Math.floor(share * 1000 + 1e-9) / 10}%`;
}

export function timeSpan(seconds: number): string {
  if (Math.round(seconds) < 90) return `${Math.max(0, Math.round(seconds))} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** An ISO time, to the minute. */
export function moment(iso: string): string {
  return `${iso.slice(0, 16).replace('T', ' ')} UTC`;
}

export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** One line for each row, in columns. */
export function table(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(plain));
  const width = (column: number): number => Math.max(...cells.map((row) => row[column]?.length ?? 0));
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(width(column)))
      .join('  ')
      .trimEnd(),
  );
}
