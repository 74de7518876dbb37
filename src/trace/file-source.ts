import { InputError } from '../support/errors.js';
import { detectLayout } from './detect.js';
import type { Layout } from './layout.js';
import { filesOf, lineBatches, type Place } from './lines.js';
import { objectBatches } from './objects.js';
import { fileError, Problems } from './problems.js';
import { DEFAULT_BLOCK_TOKENS, type RowVisitor, type Source, type SourceSpec } from './source.js';
import { Timeline } from './timeline.js';

/** Past this, a quote is taken as never closed. */
const MAX_QUOTED_CHARACTERS = 2 ** 20;
/** With a space, as `#N/A` and `####` are a spreadsheet's damaged values. */
const BLANK_OR_COMMENT = /^\s*(#\s|#?$)/;

/** Takes a record's text and its first line. False ends the reading. */
type RecordVisitor = (text: string, line: number) => boolean;

export async function fileSource(spec: SourceSpec): Promise<Source> {
  const files = await filesOf(spec.path);
  const layout = await detectLayout(files[0]!.path, spec.columns);
  const { format, timed } = layout;
  if (files.length > 1 && layout.lines) {
    throw fileError(
      spec.path,
      `is a folder of ${format.name} files, which have one clock each; name one of them`,
    );
  }
  if (timed && spec.arrival_rate !== undefined) {
    const message = 'the trace has arrival times of its own; change its pace with trace.time_scale';
    throw new InputError([{ key: 'trace.arrival_rate', message }]);
  }
  const paths = files.map((file) => file.path);
  return {
    format: format.name,
    blockTokens: format.blockTokens ?? DEFAULT_BLOCK_TOKENS,
    timed,
    files,
    visit: (visitor) => visitRows(paths, layout, spec, visitor),
  };
}

async function visitRows(
  paths: string[],
  layout: Layout,
  spec: SourceSpec,
  visitor: RowVisitor,
): Promise<{ sequential: boolean }> {
  const { format } = layout;
  const timeline = new Timeline(spec, layout.timed, format.delays ?? false);
  const problems = new Problems();
  const at = { path: '', line: 0, record: visitor.from?.record ?? 0, sound: true };
  const report = (message: string): void => {
    at.sound = false;
    problems.add({ file: at.path, line: at.line, message });
  };
  const read = (text: string): void => {
    const stated = layout.fields(text, report);
    const content = stated && format.read(stated, spec.time_unit);
    if (!content || !at.sound) return;
    if ('turns' in content)
      return timeline.placeConversation(content).forEach((row) => visitor.row(row, at.record));
    const row = timeline.placeRow(content);
    if (row) visitor.row(row, at.record);
    else stated.refuse(format.time!, 'a time');
  };
  const lastRecord = visitor.lastRecord ?? Infinity;
  const visit: RecordVisitor = (text, line) => {
    at.line = line;
    at.sound = true;
    at.record++;
    if (visitor.wants?.(at.record) !== false) read(text);
    return at.record < lastRecord;
  };
  const pass = ({ byte, line }: Place) => visitor.bookmark?.({ byte, line, record: at.record });
  for (at.path of paths) {
    if (at.record >= lastRecord) break;
    await (layout.lines
      ? visitLines(at.path, layout.lines, visitor.from, visit, pass)
      : visitObjects(at.path, visit));
  }
  problems.throwIfAny();
  return { sequential: timeline.sequential };
}

async function visitObjects(path: string, visit: RecordVisitor): Promise<void> {
  for await (const batch of objectBatches(path)) {
    if (!batch.every(({ text, line }) => visit(text, line))) return;
  }
}

/** A record is a line, or several where a quoted value holds line breaks. `pass` gets places between records. */
async function visitLines(
  path: string,
  lines: NonNullable<Layout['lines']>,
  from: Place | undefined,
  visit: RecordVisitor,
  pass: (place: Place) => void,
): Promise<void> {
  let open: { text: string; line: number } | undefined;
  for await (const batch of lineBatches(path, from)) {
    let { line } = batch;
    if (!open) pass(batch);
    for (const text of batch.lines) {
      if (++line <= lines.beforeRows) continue;
      if (open) {
        open.text += `\n${text}`;
        if (!lines.togglesQuote(text) && open.text.length < MAX_QUOTED_CHARACTERS) continue;
        if (!visit(open.text, open.line)) return;
        open = undefined;
      } else if (!BLANK_OR_COMMENT.test(text)) {
        if (lines.togglesQuote(text)) open = { text, line };
        else if (!visit(text, line)) return;
      }
    }
  }
  if (open) visit(open.text, open.line);
}
