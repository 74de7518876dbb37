import { mkdir, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { RequestRecord } from '../workload/types.js';

const ROWS_PER_WRITE = 5000;

/** One line of a probe's rows: a request that was sent, with its times in ms from the start of the replay. */
export interface RequestRow {
  judged: boolean;
  conversation: string;
  due_ms: number;
  sent_ms: number | null;
  first_token_ms: number | null;
  last_token_ms: number | null;
  longest_stall_ms: number | null;
  planned_input_tokens: number;
  planned_output_tokens: number;
  input_tokens: number | null;
  output_tokens: number;
  cached_tokens: number | null;
  /** False if the probe cut it off. */
  finished: boolean;
  retried: boolean;
  error: string | null;
}

export async function writeRows(
  path: string,
  records: readonly RequestRecord[],
  retried: ReadonlySet<RequestRecord>,
): Promise<void> {
  // In pieces, as the rows of a long run take hundreds of megabytes.
  function* pieces(): Iterable<string> {
    for (let from = 0; from < records.length; from += ROWS_PER_WRITE) {
      yield records
        .slice(from, from + ROWS_PER_WRITE)
        .filter((record) => record.sentMs !== null)
        .map((record) => `${JSON.stringify(rowOf(record, retried.has(record)))}\n`)
        .join('');
    }
  }
  await mkdir(dirname(path), { recursive: true });
  await writeFile(`${path}.part`, pieces());
  await rename(`${path}.part`, path);
}

function rowOf(record: RequestRecord, retried: boolean): RequestRow {
  return {
    judged: record.plan.judged,
    conversation: `${record.plan.family}-${record.plan.conversation}`,
    due_ms: rounded(record.plan.dueMs),
    sent_ms: record.sentMs && rounded(record.sentMs),
    first_token_ms: record.firstTokenMs && rounded(record.firstTokenMs),
    last_token_ms: record.lastTokenMs && rounded(record.lastTokenMs),
    longest_stall_ms: record.stall ? rounded(record.stall.ms) : null,
    planned_input_tokens: record.plan.inputTokens,
    planned_output_tokens: record.plan.outputTokens,
    input_tokens: record.promptTokens,
    output_tokens: record.outputTokens,
    cached_tokens: record.cachedTokens,
    finished: record.finished,
    retried,
    error: record.error,
  };
}

function rounded(ms: number): number {
  return Math.round(ms * 100) / 100;
}
