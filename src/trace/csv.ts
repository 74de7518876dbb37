import { parse } from 'csv-parse/sync';
import { Fields } from './fields.js';
import type { TraceFormat } from './formats/format.js';
import type { Layout } from './layout.js';
import { namesOf, plainName } from './names.js';

const DELIMITERS = [',', ';', '\t', '|'];

/** The layout of a table whose header, among the file's first lines, names the format's columns. */
export function findCsvLayout(head: string[], format: TraceFormat): Layout | null {
  for (const [index, text] of head.entries()) {
    for (const delimiter of DELIMITERS) {
      if (text.trimStart().startsWith('{')) continue;
      const header = cellsOf(text, delimiter)?.map(plainName) ?? [];
      if (header.length > 1 && format.fields.every((name) => columnIn(header, name) >= 0)) {
        const fields = rowReader(header, delimiter);
        // Sorting a file can move its header down; the requests above it are no titles.
        const firstRow = head.slice(0, index).findIndex((above) => isRow(above, fields, format));
        const timed = format.time !== undefined && columnIn(header, format.time) >= 0;
        return {
          format,
          timed,
          lines: { beforeRows: firstRow < 0 ? index + 1 : firstRow, togglesQuote },
          fields,
        };
      }
    }
  }
  return null;
}

function isRow(text: string, read: Layout['fields'], format: TraceFormat): boolean {
  let sound = true;
  const fields = read(text, () => (sound = false));
  if (fields) format.read(fields, 's');
  return fields !== null && sound;
}

function columnIn(header: string[], field: string): number {
  return (
    namesOf(field)
      .map((name) => header.indexOf(plainName(name)))
      .find((column) => column >= 0) ?? -1
  );
}

function togglesQuote(text: string): boolean {
  return text.includes('"') && text.split('"').length % 2 === 0;
}

function rowReader(header: string[], delimiter: string): Layout['fields'] {
  const columns = new Map<string, number>();
  const columnOf = (name: string): number => {
    let column = columns.get(name);
    if (column === undefined) columns.set(name, (column = columnIn(header, name)));
    return column;
  };
  return (text, report) => {
    const cells = cellsOf(text, delimiter);
    if (!cells) {
      report('a quote is misplaced or never closed');
      return null;
    }
    if (cells.every(isBlank) || repeats(header, cells)) return null;
    if (cells.length > header.length && !cells.slice(header.length).every(isBlank)) {
      report(`has ${cells.length} columns, but the header has ${header.length}`);
      return null;
    }
    return new Fields((name) => cells[columnOf(name)], report, delimiter !== ',');
  };
}

function cellsOf(text: string, delimiter: string): string[] | null {
  // Published traces have no quotes, and a split is many times as fast as the parser.
  if (!text.includes('"')) return split(text, delimiter);
  try {
    return parse(text, { delimiter, trim: true })[0] ?? [];
  } catch {
    return null;
  }
}

/** `String.split` leaves compiled code on every call, which costs more than a short line does. */
function split(text: string, delimiter: string): string[] {
  const cells: string[] = [];
  let from = 0;
  for (let to; (to = text.indexOf(delimiter, from)) >= 0; from = to + 1) cells.push(text.slice(from, to));
  cells.push(text.slice(from));
  return cells;
}

function isBlank(cell: string): boolean {
  return cell.trim() === '';
}

/** Files joined end to end repeat their header. */
function repeats(header: string[], cells: string[]): boolean {
  return !/^\d/.test(cells[0]!) && header.every((name, column) => name === plainName(cells[column] ?? ''));
}
