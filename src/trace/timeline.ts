import type { TraceSpec } from '../spec/schema.js';
import { seededRandom } from '../support/random.js';
import type { ChatText } from '../workload/types.js';
import type { StatedConversation, StatedRow, TraceRow } from './formats/format.js';
import { estimateTokens, fillerReply } from './text.js';

export const DEFAULT_ARRIVAL_RATE = 1;
/** Only places a turn with no time on the trace's clock. In a replay it waits for the real reply. */
const NOMINAL_S_PER_TOKEN = 0.02;
/** Local block ids are moved apart by this much for each conversation. */
const LOCAL_IDS = 2 ** 24;

export type Pacing = Pick<TraceSpec, 'arrival_rate' | 'think_time'>;

/** Gives times to rows that have none, in the order of the file: conversations arrive at random, turns in a row. */
export class Timeline {
  /** Some row was completed from those before it, so no row can be passed over. */
  sequential = false;

  private readonly random = seededRandom('arrivals');
  /** When each session's latest reply would end, and what was said in it. */
  private readonly endsS = new Map<string, number>();
  private readonly said = new Map<string, ChatText['messages']>();
  private arrivalS = 0;
  private conversations = 0;

  /** `follows`: later turns may lack a time, though first turns have one. */
  constructor(
    private readonly pacing: Pacing,
    private readonly timed: boolean,
    private readonly follows: boolean,
  ) {}

  /** Null if the row lacks a time that it should have. */
  placeRow(row: StatedRow): TraceRow | null {
    const { session } = row;
    if (session !== undefined && row.continues) this.addHistory(row, session);
    const endS = session === undefined ? undefined : this.endsS.get(session);
    if (row.timeS === undefined) {
      if (this.timed && endS === undefined) return null;
      this.sequential = true;
      row.timeS = endS === undefined ? this.nextArrivalS() : this.afterReply(row, endS);
    }
    if (session !== undefined && (this.follows || !this.timed))
      this.endsS.set(session, endOf(row as TraceRow));
    return row as TraceRow;
  }

  placeConversation({ turns, localBlocks }: StatedConversation): TraceRow[] {
    this.sequential = true;
    const number = this.conversations++;
    const startS = this.nextArrivalS();
    const named = (id: string | undefined) => id && `${number}/${id}`;
    let endS: number | undefined;
    return turns.map((turn) => {
      const timeS =
        turn.timeS === undefined && endS !== undefined
          ? this.afterReply(turn, endS)
          : startS + (turn.timeS ?? 0);
      const blocks = localBlocks ? turn.blocks?.map((id) => id + number * LOCAL_IDS) : turn.blocks;
      const row = {
        ...turn,
        timeS,
        session: String(number),
        id: named(turn.id),
        parent: named(turn.parent),
        blocks,
      };
      endS = endOf(row);
      return row;
    });
  }

  private afterReply(row: StatedRow, endS: number): number {
    row.thinkS ??= this.pacing.think_time ?? 0;
    return endS + row.thinkS;
  }

  /** A Poisson process that starts at 0. */
  private nextArrivalS(): number {
    const atS = this.arrivalS;
    this.arrivalS -= Math.log(1 - this.random()) / (this.pacing.arrival_rate ?? DEFAULT_ARRIVAL_RATE);
    return atS;
  }

  private addHistory(row: StatedRow, session: string): void {
    this.sequential = true;
    row.text = { messages: [...(this.said.get(session) ?? []), ...row.text!.messages] };
    row.inputTokens = estimateTokens(row.text);
    this.said.set(session, [...row.text.messages, fillerReply(row.outputTokens)]);
  }
}

function endOf({ timeS, outputTokens }: TraceRow): number {
  return timeS + outputTokens * NOMINAL_S_PER_TOKEN;
}
