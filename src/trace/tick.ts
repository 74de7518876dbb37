import { quantile, significant } from '../support/numbers.js';

const MAX_TICK_S = 60;
/** Volleys closer than this are no different from a spread. */
const MIN_TICK_S = 0.05;
const MIN_TIED_SHARE = 0.01;
const MIN_SHARE_ON_GRID = 0.95;
/** As a share of the tick: Mooncake's ticks are 2,999 to 3,001 ms apart. */
const GRID_TOLERANCE = 0.01;
const STAMPS_KEPT = 20_000;

/** Finds whether a trace's clock is coarse, from its earliest times, so that the rows' order plays no part. */
export class TickFinder {
  private readonly requestsAt = new Map<number, number>();
  private latestKept = Infinity;

  add(timeS: number): void {
    if (timeS > this.latestKept) return;
    this.requestsAt.set(timeS, (this.requestsAt.get(timeS) ?? 0) + 1);
    if (this.requestsAt.size === 2 * STAMPS_KEPT) this.earliestStamps();
  }

  /** The step of the clock, where requests share times and those lie on a grid. Otherwise 0. */
  tickS(): number {
    const stamps = this.earliestStamps();
    const requests = stamps.reduce((total, stamp) => total + this.requestsAt.get(stamp)!, 0);
    if (stamps.length < 3 || requests - stamps.length < MIN_TIED_SHARE * requests) return 0;
    const gaps = stamps.subarray(1).map((stamp, i) => stamp - stamps[i]!);
    gaps.sort();
    const candidates = [quantile(gaps, 0.5), gaps[0]!, 1].map((gap) => significant(gap, 3));
    return candidates.find((tick) => tick >= MIN_TICK_S && tick <= MAX_TICK_S && isGrid(gaps, tick)) ?? 0;
  }

  /** Forgets the others. */
  private earliestStamps(): Float64Array {
    const stamps = Float64Array.from(this.requestsAt.keys()).sort();
    for (const stamp of stamps.subarray(STAMPS_KEPT)) this.requestsAt.delete(stamp);
    this.latestKept = stamps[STAMPS_KEPT - 1] ?? Infinity;
    return stamps.subarray(0, STAMPS_KEPT);
  }
}

function isGrid(gaps: Float64Array, tickS: number): boolean {
  const onGrid = gaps.filter((gap) => {
    const ticks = gap / tickS;
    return Math.abs(ticks - Math.max(1, Math.round(ticks))) <= GRID_TOLERANCE;
  });
  return onGrid.length >= MIN_SHARE_ON_GRID * gaps.length;
}
