import type { WindowBounds } from '../study/study.js';
import { unitHash } from '../support/random.js';
import { compareBlocks } from '../workload/facts.js';
import type { TraceRequest } from '../workload/types.js';
import type { TraceRow } from './formats/format.js';
import { offsetS, type Survey } from './survey.js';

/** The requests that fall in a window once coarse times are spread. The order of the rows plays no part. */
export function requestsIn(rows: TraceRow[], survey: Survey, bounds: WindowBounds): TraceRequest[] {
  const arrivals = spread(rows.sort(compareRows), survey)
    .map(({ row, atS }) => ({ row, atS: atS - bounds.start_s }))
    .filter(({ atS }) => atS >= 0 && atS < bounds.duration_s)
    .sort((a, b) => a.atS - b.atS);
  const conversations = numberConversations(arrivals.map(({ row }) => row));
  return arrivals.map(({ row: { inputTokens, outputTokens, blocks }, atS }, index) => ({
    atS,
    inputTokens,
    outputTokens,
    conversation: conversations[index]!,
    ...(blocks && { blocks }),
  }));
}

function compareRows(a: TraceRow, b: TraceRow): number {
  return (
    a.timeS - b.timeS ||
    a.inputTokens - b.inputTokens ||
    a.outputTokens - b.outputTokens ||
    compareBlocks(a.blocks, b.blocks) ||
    compareText(a.id, b.id) ||
    compareText(a.parent, b.parent)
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

/** Rows joined by `id` and `parent` get one number, also through a parent that is not among them. */
function numberConversations(rows: TraceRow[]): number[] {
  const joinedTo = new Map<string, string>();
  const rootOf = (id: string): string => {
    let root = id;
    while (joinedTo.has(root)) root = joinedTo.get(root)!;
    if (root !== id) joinedTo.set(id, root);
    return root;
  };
  for (const { id, parent } of rows) {
    if (id === undefined || parent === undefined) continue;
    const [child, root] = [rootOf(id), rootOf(parent)];
    if (child !== root) joinedTo.set(child, root);
  }
  const numbers = new Map<string | number, number>();
  return rows.map((row, index) => {
    const link = row.parent ?? row.id;
    const key = link === undefined ? index : rootOf(link);
    if (!numbers.has(key)) numbers.set(key, numbers.size);
    return numbers.get(key)!;
  });
}
