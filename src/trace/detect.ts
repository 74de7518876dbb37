import { findCsvLayout } from './csv.js';
import { plainName } from './fields.js';
import type { TraceFormat } from './formats/format.js';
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
  if (head[0]?.includes('\0')) throw fileError(path, 'is not UTF-8 text; save it as UTF-8');
  for (const format of FORMATS) {
    const layout = FINDERS[format.container](head, format);
    if (layout) return layout;
  }
  const known = FORMATS.map(
    ({ name, container, fields }) => `  ${name} (${container}): ${fields.join(', ')}`,
  );
  throw fileError(
    path,
    whyUnknown(head.join('\n')),
    ['A trace is UTF-8 text, plain or gzipped, with one request a line and these fields:', ...known].join(
      '\n',
    ),
  );
}

function whyUnknown(text: string): string {
  if (text.trim() === '') return 'is empty';
  if (/^\s*\[\s*\{/.test(text)) return 'is one JSON list; write one object a line, as `jq -c ".[]"` does';
  const names = plainName(text);
  const missingFrom = ({ fields }: TraceFormat): string[] =>
    fields.filter((name) => !names.includes(plainName(name)));
  const near = FORMATS.findLast((format) => missingFrom(format).length === 1);
  return near
    ? `looks like the ${near.name} format, but has no ${missingFrom(near)[0]}`
    : `no known trace format starts in its first ${HEAD.lines} lines`;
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
