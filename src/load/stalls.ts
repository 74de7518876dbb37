import { CLIENT_NOISE_MS } from '../slo/request-rules.js';

/** Requests bunched up by a stall delay later ones too, until the engine works them off with this much to spare. */
const SPARE_CAPACITY = 0.1;

interface Stall {
  fromMs: number;
  toMs: number;
  /** What was left of earlier stalls when this one began. */
  carriedMs: number;
}

/** The times at which the client's event loop did not run, and so neither sent nor read. */
export class StallLog {
  private readonly stalls: Stall[] = [];

  /** The loop ran at `lastMs`, was to run again at `plannedMs`, and did at `nowMs`. */
  noteWake(lastMs: number, plannedMs: number, nowMs: number): void {
    if (nowMs - Math.max(lastMs, plannedMs) < CLIENT_NOISE_MS) return;
    const previous = this.stalls.at(-1);
    this.stalls.push({
      fromMs: lastMs,
      toMs: nowMs,
      carriedMs: previous ? remainderMs(previous, lastMs) : 0,
    });
  }

  /** By how much stalls may have delayed something that was seen at this time. */
  delayMs(atMs: number): number {
    let [low, high] = [0, this.stalls.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.stalls[middle]!.fromMs <= atMs) low = middle + 1;
      else high = middle;
    }
    const stall = this.stalls[low - 1];
    if (!stall) return 0;
    return atMs <= stall.toMs ? stall.carriedMs + atMs - stall.fromMs : remainderMs(stall, atMs);
  }
}

function remainderMs({ fromMs, toMs, carriedMs }: Stall, atMs: number): number {
  return Math.max(0, Math.max(carriedMs, toMs - fromMs) - SPARE_CAPACITY * (atMs - toMs));
}
