const MAX_BUCKETS = 20_000;

/** Counts requests over time in bounded memory: its buckets widen as a trace goes on. */
export class ArrivalCounter {
  private widthS = 2 ** -10;
  private counts = new Map<number, number>();

  add(timeS: number): void {
    this.count(Math.floor(timeS / this.widthS), 1);
    while (this.counts.size > MAX_BUCKETS) this.widen();
  }

  /** The middle of each bucket that has requests, and their number. */
  buckets(): [timeS: number, requests: number][] {
    return [...this.counts].map(([bucket, requests]) => [(bucket + 0.5) * this.widthS, requests]);
  }

  private widen(): void {
    const narrow = this.counts;
    this.counts = new Map();
    this.widthS *= 2;
    for (const [bucket, requests] of narrow) this.count(Math.floor(bucket / 2), requests);
  }

  private count(bucket: number, requests: number): void {
    this.counts.set(bucket, (this.counts.get(bucket) ?? 0) + requests);
  }
}
