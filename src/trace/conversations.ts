import type { TraceRequest } from '../workload/types.js';
import type { TraceRow } from './formats/format.js';

// Each of these takes a window's rows in time order, and the requests made from them.

/** Rows of one session, or joined by `id` and `parent`, get one number, also through a parent that is not among them. */
export function numberConversations(rows: TraceRow[]): number[] {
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
    const key = row.session ?? (link === undefined ? index : rootOf(link));
    if (!numbers.has(key)) numbers.set(key, numbers.size);
    return numbers.get(key)!;
  });
}

/** Makes each later turn wait for the one before it, if that is in the window. */
export function linkTurns(requests: TraceRequest[], rows: TraceRow[]): void {
  const byId = new Map<string | undefined, number>();
  const bySession = new Map<string | undefined, number>();
  rows.forEach((row, index) => {
    const before = row.id === undefined ? bySession.get(row.session) : byId.get(row.parent);
    if (row.id !== undefined) byId.set(row.id, index);
    if (row.session !== undefined) bySession.set(row.session, index);
    if (before === undefined) return;
    const [request, after, { elapsedS }] = [requests[index]!, requests[before]!, rows[before]!];
    const thinkS =
      row.thinkS ?? (elapsedS === undefined ? undefined : Math.max(0, request.atS - after.atS - elapsedS));
    Object.assign(request, { after }, thinkS !== undefined && { thinkS });
  });
}

/**
 * Where the trace has no blocks, a turn is taken to begin with the whole prompt before it, unless it is shorter: the
 * history was then cut. Such turns have one list of ids, of which each uses as much as it is long.
 */
export function sharePrefixes(requests: TraceRequest[], rows: TraceRow[], blockTokens: number): void {
  const growing = new Map<TraceRequest, number[]>();
  // Below zero, where no trace's own ids are.
  let nextId = -1;
  requests.forEach((request, index) => {
    if (request.blocks) return;
    const { after } = request;
    const { opening } = rows[index]!;
    if (opening?.length) request.blocks = opening;
    if (!after || after.inputTokens > request.inputTokens) return;
    if (after.blocks && after.blocks !== opening && !growing.has(after)) return;
    const ids = growing.get(after) ?? [...(opening ?? [])];
    while (ids.length * blockTokens < after.inputTokens) ids.push(nextId--);
    growing.set(request, ids);
    request.blocks = after.blocks = ids;
  });
}
