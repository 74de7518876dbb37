import type { TraceSpec } from '../spec/schema.js';
import { InputError } from '../support/errors.js';
import { findCsvLayout } from './csv.js';
import type { TraceFormat } from './formats/format.js';
import { FORMATS } from './formats/index.js';
import { mappedFormat } from './formats/mapped.js';
import { shareGpt } from './formats/sharegpt.js';
import { weka } from './formats/weka.js';
import { findJsonLayout, findJsonlLayout, jsonLayout } from './json.js';
import type { Layout } from './layout.js';
import { lineBatches, textOf } from './lines.js';
import { namesOf, plainName } from './names.js';
import { objectBatches } from './objects.js';
import { fileError } from './problems.js';

const HEAD = { records: 100, characters: 2 ** 24 };
const OPENING_CHARACTERS = 2 ** 16;

/** Finds a trace's format from its first records. Its name plays no part. */
export async function detectLayout(path: string, columns: TraceSpec['columns']): Promise<Layout> {
  const opening = (await headOf(textOf(path), (text) => [text], OPENING_CHARACTERS)).join('');
  if (opening.slice(0, 100).includes('\0')) throw fileError(path, 'is not UTF-8 text; save it as UTF-8');
  const whole = columns ? null : conversationFormat(opening);
  if (whole) return jsonLayout(whole, false);

  // A list, or objects that are spread over lines.
  const isDocument = /^\s*(\[\s*\{|\{\s*[\r\n])/.test(opening);
  const head = isDocument
    ? await headOf(objectBatches(path), (batch) => batch.map(({ text }) => text))
    : await headOf(lineBatches(path), (batch) => batch.lines);
  const formats = columns ? [mappedFormat('mapped', columns, Object.values(columns))] : FORMATS;
  for (const find of isDocument ? [findJsonLayout] : [findJsonlLayout, findCsvLayout]) {
    for (const format of formats) {
      const layout = find(head, format);
      if (layout) return layout;
    }
  }
  throw columns ? unmapped(path, head, columns) : unknown(path, head.join('\n'));
}

/** A conversation can be too long to parse for a look, so these go by their opening. */
function conversationFormat(opening: string): TraceFormat | null {
  if (!/^\s*[[{]/.test(opening)) return null;
  if (/"conversations"\s*:\s*\[\s*(\]|\{[^]*"(from|value)"\s*:)/i.test(opening)) return shareGpt;
  if (!/"requests"\s*:\s*\[/i.test(opening) || !/"(t|in|hash_ids|block_size)"\s*:/i.test(opening))
    return null;
  return weka(Number(/"block_size"\s*:\s*"?(\d+)/i.exec(opening)?.[1]) || undefined);
}

function unmapped(path: string, head: string[], columns: NonNullable<TraceSpec['columns']>): InputError {
  const absent = Object.entries(columns).filter(([, name]) => !isNamedIn(head.join('\n'), name));
  if (absent.length === 0) return fileError(path, 'none of its first records has all of trace.columns');
  return new InputError(
    absent.map(([key, name]) => ({ key: `trace.columns.${key}`, message: `${path} has no field "${name}"` })),
  );
}

function unknown(path: string, text: string): InputError {
  const missingFrom = ({ fields }: TraceFormat): string[] =>
    fields.filter((field) => !isNamedIn(text, field));
  const near = FORMATS.findLast((format) => format.fields.length > 1 && missingFrom(format).length === 1);
  const why = near
    ? `looks like the ${near.name} format, but has no ${namesOf(missingFrom(near)[0]!)[0]}`
    : `no known trace format starts in its first ${HEAD.records} lines`;
  const known = [...FORMATS, shareGpt, weka()].map(
    ({ name, fields }) => `  ${name}: ${fields.map((field) => namesOf(field)[0]).join(', ')}`,
  );
  const hint = [
    'A trace is a table or JSON in UTF-8, plain or gzipped, with these fields:',
    ...known,
    'Name any other fields in trace.columns, or with --column for `redline trace`.',
  ];
  return fileError(path, text.trim() === '' ? 'is empty' : why, hint.join('\n'));
}

function isNamedIn(text: string, field: string): boolean {
  const words = new Set(
    text
      .slice(0, OPENING_CHARACTERS)
      .split(/[,;\t|\n":{}.]/)
      .map(plainName),
  );
  return namesOf(field).some((name) => words.has(plainName(name.split('.').at(-1)!)));
}

async function headOf<Batch>(
  batches: AsyncIterable<Batch>,
  textsIn: (batch: Batch) => string[],
  maxCharacters = HEAD.characters,
): Promise<string[]> {
  const head: string[] = [];
  let characters = 0;
  for await (const batch of batches) {
    for (const text of textsIn(batch)) {
      characters += text.length;
      if (head.push(text) === HEAD.records || characters >= maxCharacters) return head;
    }
  }
  return head;
}
