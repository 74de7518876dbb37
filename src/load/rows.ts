import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import type { RequestRecord } from '../workload/types.js';

/** One line of a probe's rows: a request that was sent, with its times in ms from the start of the replay. */
export interface RequestRow {
  judged: boolean;
  due_ms: number;
  sent_ms: number | null;
  first_token_ms: number | null;
  last_token_ms: number | null;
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
  const lines = records
    .filter((record) => record.sentMs !== null)
    .map((record) => `${JSON.stringify(rowOf(record, retried.has(record)))}\n`);
  await mkdir(dirname(path), { recursive: true });
  await writeFileAtomic(path, lines.join(''), { fsync: false });
}

function rowOf(record: RequestRecord, retried: boolean): RequestRow {
  return {
    judged: record.plan.judged,
    due_ms: rounded(record.plan.dueMs),
    sent_ms: record.sentMs && rounded(record.sentMs),
    first_token_ms: record.firstTokenMs && rounded(record.firstTokenMs),
    last_token_ms: record.lastTokenMs && rounded(record.lastTokenMs),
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
