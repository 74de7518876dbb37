import type { WindowBounds } from '../study/study.js';
import { unitHash } from '../support/random.js';
import { compareBlocks } from '../workload/facts.js';
import type { TraceRequest } from '../workload/types.js';
import { linkTurns, numberConversations, sharePrefixes } from './conversations.js';
import type { TraceRow } from './formats/format.js';
import type { Trace } from './open.js';
import { offsetS, type Survey } from './survey.js';
import { blocksOf } from './text.js';

/** The requests that fall in a window once coarse times are spread. The order of the rows plays no part. */
export function requestsIn(
  rows: TraceRow[],
  { survey, source }: Trace,
  bounds: WindowBounds,
): TraceRequest[] {
  const arrivals = spread(rows.sort(compareRows), survey)
    .map(({ row, atS }) => ({ row, atS: atS - bounds.start_s }))
    .filter(({ atS }) => atS >= 0 && atS < bounds.duration_s)
    .sort((a, b) => a.atS - b.atS);
  const inOrder = arrivals.map(({ row }) => row);
  const conversations = numberConversations(inOrder);
  const requests = arrivals.map(({ row: { inputTokens, outputTokens, blocks, text }, atS }, index) => ({
    atS,
    inputTokens,
    outputTokens,
    conversation: conversations[index]!,
    ...(blocks && { blocks }),
    ...(text && { text, blocks: blocksOf(text, source.blockTokens) }),
  }));
  linkTurns(requests, inOrder);
  sharePrefixes(requests, inOrder, source.blockTokens);
  return requests;
}

function compareRows(a: TraceRow, b: TraceRow): number {
  return (
    a.timeS - b.timeS ||
    a.inputTokens - b.inputTokens ||
    a.outputTokens - b.outputTokens ||
    compareBlocks(a.blocks, b.blocks) ||
    compareText(a.id, b.id) ||
    compareText(a.parent, b.parent) ||
    compareText(a.session, b.session)
  );
}

function compareText(a = '', b = ''): number {
  return Number(a > b) - Number(a < b);
}

/** Moves each of the sorted rows to a place within its tick that depends on its time and its rank there alone. */
function spread(rows: TraceRow[], survey: Survey): { row: TraceRow; atS: number }[] {
  let rank = 0;
  return rows.map((row, index) => {
    rank = rows[index - 1]?.timeS === row.timeS ? rank + 1 : 0;
    const stampS = offsetS(survey, row.timeS);
    return { row, atS: survey.tick_s === 0 ? stampS : stampS + survey.tick_s * unitHash(stampS, rank) };
  });
}
