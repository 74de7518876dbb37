import type { TraceRow } from './formats/format.js';
import type { Layout } from './layout.js';
import { lineBatches } from './lines.js';
import { Problems } from './problems.js';

/** Past this, a quote is taken as never closed. */
const MAX_QUOTED_CHARACTERS = 2 ** 20;
/** With a space, as `#N/A` and `####` are a spreadsheet's damaged values. */
const BLANK_OR_COMMENT = /^\s*(#\s|#?$)/;

export interface RowVisitor {
  row(row: TraceRow, line: number): void;
  /** Rows that start on other lines are passed over unparsed. */
  wants?(line: number): boolean;
  lastLine?: number;
}

/** Streams a trace's rows in file order, then throws an InputError if any was bad. */
export async function visitRows(path: string, layout: Layout, visitor: RowVisitor): Promise<void> {
  const problems = new Problems(path);
  await visitRecords(path, layout, visitor.lastLine ?? Infinity, (text, line) => {
    if (visitor.wants?.(line) === false) return;
    let sound = true;
    const fields = layout.fields(text, (message) => {
      sound = false;
      problems.add(line, message);
    });
    const row = fields && layout.format.read(fields);
    if (row && sound) visitor.row(row, line);
  });
  problems.throwIfAny();
}

/** A record is a line, or several where a quoted value holds line breaks. */
async function visitRecords(
  path: string,
  layout: Layout,
  lastLine: number,
  visit: (text: string, line: number) => void,
): Promise<void> {
  let line = 0;
  let open: { text: string; line: number } | undefined;
  for await (const batch of lineBatches(path)) {
    for (const text of batch) {
      if (++line <= layout.linesBeforeRows) continue;
      if (open) {
        open.text += `\n${text}`;
        if (!layout.togglesQuote(text) && open.text.length < MAX_QUOTED_CHARACTERS) continue;
        visit(open.text, open.line);
        open = undefined;
      } else if (!BLANK_OR_COMMENT.test(text)) {
        if (layout.togglesQuote(text)) open = { text, line };
        else visit(text, line);
      }
    }
    if (line >= lastLine && !open) return;
  }
  if (open) visit(open.text, open.line);
}

/** A request with no prompt or no reply failed where it was logged, and cannot be replayed. */
export function isReplayable(row: TraceRow): boolean {
  return row.inputTokens > 0 && row.outputTokens > 0;
}
