import { plain } from './text.js';

/** Inline marks, what would start a list or a rule, and what would turn into a link or a mention. */
const MARKUP =
  /[\\`*[\]<>#|~!&$@]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|^[-+](?=[- ])|(?<=^\d+)[.)](?= |$)|:(?=\/\/)|(?<=www)\./giu;

/** One line of Markdown that shows this text as it is. */
export function asText(text: string): string {
  return plain(text).replace(/\s+/g, ' ').trim().replace(MARKUP, '\\$&');
}

/** A report's part, before it is drawn for a terminal or as Markdown. Everything in it is plain text. */
export interface Section {
  title: string;
  lines?: string[];
  /** The first row is the heading. */
  table?: string[][];
}

export function isEmpty({ lines = [], table = [] }: Section): boolean {
  return lines.length === 0 && table.length < 2;
}

export function markdownOf(title: string, lead: string[], sections: Section[]): string {
  const parts = sections
    .filter((section) => !isEmpty(section))
    .flatMap(({ title, lines = [], table = [] }) => [
      `## ${asText(title)}`,
      table.length > 1 ? tableOf(table) : '',
      lines.map((line) => `- ${asText(line)}`).join('\n'),
    ]);
  return `${[`# ${asText(title)}`, ...lead.map(asText), ...parts].filter(Boolean).join('\n\n')}\n`;
}

function tableOf(rows: string[][]): string {
  const [head = [], ...body] = rows.map((row) => row.map(asText));
  return [head, head.map(() => '---'), ...body].map((row) => `| ${row.join(' | ')} |`).join('\n');
}
