import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import type { RequestRow } from '../load/rows.js';
import type { Trial } from '../study/trial.js';
import { nullIfMissing } from '../system/chunks.js';
import { parseRow } from './trial-samples.js';

export type RowFormat = 'csv' | 'jsonl';
export type Row = { trial: number; probe: number; simulated: boolean } & RequestRow;

const ROWS_PER_PIECE = 1000;

/** Every request of these trials' probes. `onMissing` hears of each probe whose file is absent or cut short. */
export async function* requestRows(
  folder: string,
  trials: Trial[],
  simulated: boolean,
  onMissing: (trial: number, probe: number) => void,
): AsyncIterable<Row> {
  for (const { id: trial, probes } of trials) {
    for (const { number: probe } of probes) {
      const path = join(folder, 'trials', String(trial), `probe-${probe}.jsonl`);
      const file = await open(path).catch(nullIfMissing);
      let isWhole = file !== null;
      try {
        for await (const line of file?.readLines() ?? []) {
          const row = parseRow(line);
          if (row) yield { trial, probe, simulated, ...row };
          else isWhole = false;
        }
      } finally {
        await file?.close();
      }
      if (!isWhole) onMissing(trial, probe);
    }
  }
}

/** The rows as text, in pieces. */
export async function* rowsText(rows: AsyncIterable<Row>, format: RowFormat): AsyncIterable<string> {
  let columns: string[] | undefined;
  const text = (piece: Row[]): string => {
    if (format === 'jsonl') return piece.map((row) => `${JSON.stringify(row)}\n`).join('');
    const header = columns === undefined;
    columns ??= Object.keys(piece[0]!);
    // An engine's error may begin like a spreadsheet's formula. Numbers keep their minus sign.
    const string = (value: string): string => value.replace(/^(?=\s*[-=+@＝＋－＠]|[\t\r])/, "'");
    return stringify(piece, { header, columns, cast: { boolean: String, string } });
  };
  const piece: Row[] = [];
  for await (const row of rows) if (piece.push(row) === ROWS_PER_PIECE) yield text(piece.splice(0));
  if (piece.length > 0) yield text(piece);
}
