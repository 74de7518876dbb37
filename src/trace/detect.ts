import { findCsvLayout } from './csv.js';
import { FORMATS } from './formats/index.js';
import { findJsonlLayout } from './jsonl.js';
import type { Layout } from './layout.js';
import { lineBatches } from './lines.js';
import { fileError } from './problems.js';

const HEAD = { lines: 100, characters: 2 ** 24 };
const FINDERS = { csv: findCsvLayout, jsonl: findJsonlLayout };

/** Finds a trace's format from its first lines. Its name plays no part. */
export async function detectLayout(path: string): Promise<Layout> {
  const head = await headOf(path);
  for (const format of FORMATS) {
    const layout = FINDERS[format.container](head, format);
    if (layout) return layout;
  }
  if (head.every((text) => text.trim() === '')) throw fileError(path, 'is empty');
  const known = FORMATS.map(
    ({ name, container, fields }) => `  ${name} (${container}): ${fields.join(', ')}`,
  );
  throw fileError(
    path,
    `no known trace format starts in its first ${HEAD.lines} lines`,
    ['A trace is UTF-8 text, plain or gzipped, with one request a line and these fields:', ...known].join(
      '\n',
    ),
  );
}

async function headOf(path: string): Promise<string[]> {
  const head: string[] = [];
  let characters = 0;
  for await (const batch of lineBatches(path)) {
    for (const text of batch) {
      characters += text.length;
      if (head.push(text) === HEAD.lines || characters > HEAD.characters) return head;
    }
  }
  return head;
}
