import type { Schedule } from '../workload/schedule.js';
import type { PlannedRequest, RequestRecord } from '../workload/types.js';
import type { BodyWriter } from './prompts.js';

/** Bodies are written this long before they are due, as far as this many bytes hold them. */
const LOOKAHEAD_MS = 2000;
const MAX_READY_BYTES = 256 * 2 ** 20;

/** The requests that are due but not sent, and the bodies of those whose times are known to be near. */
export class Outbox {
  private readonly ready = new Map<PlannedRequest, Buffer>();
  private readyBytes = 0;
  private nextToPrepare = 0;
  private nextToSend = 0;
  private collectedToMs = -Infinity;

  constructor(
    private readonly schedule: Schedule,
    private readonly writer: BodyWriter,
  ) {}

  /** Writes one more body that is due soon. False if there is none to write. */
  prepareOne(nowMs: number): boolean {
    const { starts } = this.schedule;
    while ((starts[this.nextToPrepare]?.dueMs ?? Infinity) <= this.collectedToMs) this.nextToPrepare++;
    const plan = starts[this.nextToPrepare];
    if (!plan || plan.dueMs > nowMs + LOOKAHEAD_MS || this.readyBytes > MAX_READY_BYTES) return false;
    const body = this.writer.write(plan);
    this.nextToPrepare++;
    this.ready.set(plan, body);
    this.readyBytes += body.length;
    return true;
  }

  /** Takes in all that is due, so that its wait counts even if it cannot be sent yet. */
  collect(nowMs: number): void {
    while (this.schedule.takeDue(nowMs));
    this.collectedToMs = nowMs;
  }

  /** The oldest request to send, with its body if that is ready. */
  take(): { record: RequestRecord; body: Buffer | undefined } | null {
    const record = this.schedule.records[this.nextToSend];
    if (!record) return null;
    this.nextToSend++;
    const body = this.ready.get(record.plan);
    this.ready.delete(record.plan);
    this.readyBytes -= body?.length ?? 0;
    return { record, body };
  }
}
