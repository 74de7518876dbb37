import type { RequestMode } from '../spec/schema.js';
import type { Pace } from '../study/probe.js';
import { sum } from '../support/numbers.js';
import { type Cycle, leadInMs, resumed, withoutQueue } from './lead-in.js';
import type { ClosedLoop, PlannedRequest, Workload } from './types.js';

/** Keeps `places` of the cycle's conversations going, taken in the given order. */
export function planClosedLoop(
  cycle: Cycle,
  order: number[],
  places: number,
  measured: Pace | null,
  mode: RequestMode,
): Pick<Workload, 'windowStartMs'> & { closedLoop: ClosedLoop } {
  const turnsOf = new Map(order.map((conversation) => [conversation, [] as PlannedRequest[]]));
  for (const request of cycle.requests) turnsOf.get(request.conversation!)!.push(request);
  const conversations = [...turnsOf.values()];
  // Those that follow are taken from the start of the order, so the first are taken from its end.
  const fresh = (place: number) => conversations.at(-1 - (place % conversations.length))!;
  if (!measured) {
    const openings = Array.from({ length: places }, (_, place) => startingAt(fresh(place), 0));
    return { windowStartMs: 0, closedLoop: { openings, conversations } };
  }
  const pace = withoutQueue(measured);
  const underWay = caughtMidway(conversations, places, pace);
  const running = underWay.filter(({ waitMs }) => waitMs === 0).map(({ turns }) => turns[0]!);
  const windowStartMs = leadInMs(running, cycle, pace, mode);
  const openings = underWay.map(({ turns, waitMs }, place) =>
    startingAt(turns, waitMs + (windowStartMs * place) / places / 2),
  );
  return { windowStartMs, closedLoop: { openings, conversations } };
}

/**
 * What a loop that has run for long would be doing. All turns are laid end to end, each with its pause, and met at
 * even steps: long ones are met more often, and at any stage. Started afresh, the places would finish in waves.
 */
function caughtMidway(
  conversations: PlannedRequest[][],
  places: number,
  pace: Pace,
): { turns: PlannedRequest[]; waitMs: number }[] {
  const replyMs = (turn: PlannedRequest) =>
    Math.max(1, pace.ttft_ms + (turn.outputTokens - 1) * pace.tpot_ms);
  const pauseMs = ({ after, thinkMs, dueMs }: PlannedRequest) =>
    after ? (thinkMs ?? Math.max(0, dueMs - after.dueMs - replyMs(after))) : 0;
  const stepMs = sum(conversations.flat().map((turn) => pauseMs(turn) + replyMs(turn))) / places;
  const caught: { turns: PlannedRequest[]; waitMs: number }[] = [];
  let aheadMs = stepMs / 2;
  for (const turns of conversations) {
    turns.forEach((turn, index) => {
      for (aheadMs -= pauseMs(turn); aheadMs < replyMs(turn); aheadMs += stepMs) {
        const first = resumed(turn, turn.dueMs + Math.max(0, aheadMs), pace);
        caught.push({ turns: withFirst(turns.slice(index), first), waitMs: Math.max(0, -aheadMs) });
      }
      aheadMs -= replyMs(turn);
    });
  }
  return caught;
}

function startingAt(turns: PlannedRequest[], atMs: number): PlannedRequest[] {
  const shiftMs = atMs - turns[0]!.dueMs;
  return changed(turns, (turn) => ({ ...turn, dueMs: Math.max(atMs, turn.dueMs + shiftMs) }));
}

function withFirst(turns: PlannedRequest[], first: PlannedRequest): PlannedRequest[] {
  return changed(turns, (turn) => (turn === turns[0] ? first : turn));
}

/** Changed copies, which wait for each other as the turns do. */
function changed(
  turns: PlannedRequest[],
  change: (turn: PlannedRequest) => PlannedRequest,
): PlannedRequest[] {
  const copies = new Map<PlannedRequest | undefined, PlannedRequest>();
  for (const turn of turns) copies.set(turn, { ...change(turn), after: copies.get(turn.after) });
  return [...copies.values()];
}
