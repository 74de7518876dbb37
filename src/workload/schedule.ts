import { MAX_REQUESTS } from './size.js';
import type { PlannedRequest, RequestRecord, Workload } from './types.js';

/** Refusals take no time, and must not make a closed loop spin. */
const PAUSE_AFTER_ERROR_MS = 100;

export function newRecord(plan: PlannedRequest): RequestRecord {
  return {
    plan,
    sentMs: null,
    firstTokenMs: null,
    lastTokenMs: null,
    outputTokens: 0,
    promptTokens: null,
    cachedTokens: null,
    finished: false,
    error: null,
  };
}

/** When a later turn is due. With no think time known it keeps its recorded time, unless the reply runs past that. */
export function dueAfter(turn: PlannedRequest, replyEndMs: number): number {
  return turn.thinkMs === undefined ? Math.max(turn.dueMs, replyEndMs) : replyEndMs + turn.thinkMs;
}

/** A request that is known to be coming. */
interface Turn {
  plan: PlannedRequest;
  /** The turns that wait for its reply. */
  next: Turn[];
  dueMs: number;
  /** In a closed loop, how many turns of its conversation have yet to end. */
  place?: { turnsLeft: number };
}

/**
 * Decides when each request becomes due, in real or in virtual time. The caller sends what `takeDue` gives it,
 * fills in the record, and calls `ended` for each reply that ends, well or badly.
 */
export class Schedule {
  /** Every request taken so far, in order. Its `plan.dueMs` is when it really became due. */
  readonly records: RequestRecord[] = [];
  /** The requests whose times depend on no reply, in order. */
  readonly starts: readonly PlannedRequest[];
  /** When a closed loop stopped at the limit on requests. */
  fullAtMs = Infinity;

  private nextStart = 0;
  private readonly linked: Map<PlannedRequest, Turn>;
  /** The latest first. */
  private readonly released: Turn[] = [];
  private readonly inFlight = new Map<RequestRecord, Turn>();
  private readonly taken = new Map<PlannedRequest, RequestRecord>();
  private readonly uses = new Map<number | undefined, number>();
  private nextConversation = 0;

  constructor(private readonly workload: Workload) {
    const { requests, closedLoop } = workload;
    this.starts = closedLoop ? [] : requests.filter((plan) => !plan.after);
    this.linked = linkedTurns(closedLoop ? [] : requests);
    for (const turns of closedLoop?.openings ?? []) this.begin(turns, turns[0]!.dueMs);
  }

  /** Infinity while nothing is due before another reply ends. */
  get nextDueMs(): number {
    return Math.min(this.starts[this.nextStart]?.dueMs ?? Infinity, this.released.at(-1)?.dueMs ?? Infinity);
  }

  /** The next request, if it is due. */
  takeDue(nowMs: number): RequestRecord | null {
    const dueMs = this.nextDueMs;
    if (dueMs > nowMs) return null;
    const start = this.starts[this.nextStart];
    const turn = start?.dueMs === dueMs ? this.linked.get(start) : this.released.pop();
    if (start?.dueMs === dueMs) this.nextStart++;
    const record = newRecord(turn ? this.asDue(turn) : start!);
    if (turn) this.inFlight.set(record, turn);
    if (turn && !turn.place) this.taken.set(turn.plan, record);
    if (this.records.push(record) >= MAX_REQUESTS && turn?.place) {
      this.fullAtMs = dueMs;
      this.released.length = 0;
    }
    return record;
  }

  ended(record: RequestRecord, atMs: number): void {
    const turn = this.inFlight.get(record);
    if (!turn || this.fullAtMs < Infinity) return;
    this.inFlight.delete(record);
    const endMs = turn.place && record.error !== null ? atMs + PAUSE_AFTER_ERROR_MS : atMs;
    for (const next of turn.next) this.release(next, dueAfter(next.plan, endMs));
    if (turn.place && --turn.place.turnsLeft === 0) {
      const { conversations } = this.workload.closedLoop!;
      this.begin(conversations[this.nextConversation++ % conversations.length]!, endMs);
    }
  }

  /** What became of a planned request that waits for another, or that another waits for. */
  recordOf(plan: PlannedRequest): RequestRecord | undefined {
    return this.taken.get(plan);
  }

  private asDue({ plan, dueMs, place }: Turn): PlannedRequest {
    if (!place) return dueMs === plan.dueMs ? plan : { ...plan, dueMs };
    const intoWindowMs = dueMs - this.workload.windowStartMs;
    return { ...plan, dueMs, judged: intoWindowMs >= 0 && intoWindowMs < this.workload.windowMs };
  }

  /** Each use of a conversation is a family of its own, or it would find all its prompts in the cache. */
  private begin(plans: PlannedRequest[], atMs: number): void {
    const { conversation, dueMs: firstMs } = plans[0]!;
    const family = this.uses.get(conversation) ?? 0;
    this.uses.set(conversation, family + 1);
    const place = { turnsLeft: plans.length };
    const turns = new Map<PlannedRequest | undefined, Turn>();
    for (const plan of plans) {
      const dueMs = plan.dueMs - firstMs + atMs;
      const turn: Turn = { plan: { ...plan, dueMs, family }, next: [], dueMs, place };
      const before = turns.get(plan.after);
      turns.set(plan, turn);
      if (before) before.next.push(turn);
      else this.release(turn, dueMs);
    }
  }

  private release(turn: Turn, dueMs: number): void {
    turn.dueMs = dueMs;
    let at = this.released.length;
    while (at > 0 && this.released[at - 1]!.dueMs <= dueMs) at--;
    this.released.splice(at, 0, turn);
  }
}

/** The turns of the requests that wait for another, or that another waits for. */
function linkedTurns(requests: PlannedRequest[]): Map<PlannedRequest, Turn> {
  const turns = new Map<PlannedRequest, Turn>();
  const turnOf = (plan: PlannedRequest): Turn => {
    if (!turns.has(plan)) turns.set(plan, { plan, next: [], dueMs: plan.dueMs });
    return turns.get(plan)!;
  };
  for (const plan of requests) if (plan.after) turnOf(plan.after).next.push(turnOf(plan));
  return turns;
}
