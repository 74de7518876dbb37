import type { RequestRecord } from '../workload/types.js';
import type { BodyWriter } from './prompts.js';

/** Bodies are written this long before they are due, as far as this many bytes hold them. */
const LOOKAHEAD_MS = 2000;
const MAX_READY_BYTES = 256 * 2 ** 20;

/** The requests still to send, in order, with the next ones' bodies ready. */
export class Outbox {
  private readonly ready = new Map<RequestRecord, Buffer>();
  private readyBytes = 0;
  private next = 0;

  constructor(
    private readonly records: readonly RequestRecord[],
    private readonly writer: BodyWriter,
  ) {}

  get nextDueMs(): number {
    return this.records[this.next]?.plan.dueMs ?? Infinity;
  }

  /** Writes one more body that is due soon. False if there is none to write. */
  prepareOne(nowMs: number): boolean {
    const record = this.records[this.next + this.ready.size];
    if (!record || record.plan.dueMs > nowMs + LOOKAHEAD_MS || this.readyBytes > MAX_READY_BYTES)
      return false;
    const body = this.writer.write(record.plan);
    this.ready.set(record, body);
    this.readyBytes += body.length;
    return true;
  }

  /** The next request, if it is due. */
  takeDue(nowMs: number): { record: RequestRecord; body: Buffer } | null {
    const record = this.records[this.next];
    if (!record || record.plan.dueMs > nowMs) return null;
    this.next++;
    const body = this.ready.get(record);
    this.ready.delete(record);
    this.readyBytes -= body?.length ?? 0;
    return { record, body: body ?? this.writer.write(record.plan) };
  }
}
