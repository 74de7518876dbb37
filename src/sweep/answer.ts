import { cellKey, type Earlier, type MatrixState } from '../matrix/state.js';
import { significant } from '../support/numbers.js';

export type Point = Earlier['points'][number];

export interface PointChange {
  row: string;
  column: string;
  /** Now over before. */
  tokens_per_s_per_gpu: number;
  tokens_per_s_per_user: number | null;
}

export interface Difference {
  /** The points that both sweeps measured. */
  ratios: PointChange[];
  added: Pick<Point, 'row' | 'column'>[];
  /** Measured then, and now left out, failed or not held. */
  lost: Pick<Point, 'row' | 'column'>[];
  earlier_frontier: Point[];
}

export interface Frontier {
  /** The points that no other beats in both tokens/s per GPU and tokens/s per user, fastest for the user first. */
  frontier: Point[];
  /** From the sweep in `earlier`. */
  difference: Difference | null;
}

export function frontierOf({ cells, earlier }: Pick<MatrixState, 'cells' | 'earlier'>): Frontier {
  const points = pointsOf(cells);
  const waiting = new Set(cells.filter(({ state }) => state === 'pending').map(cellKey));
  return {
    frontier: undominated(points),
    difference: earlier && differenceOf(earlier.points, points, waiting),
  };
}

/** A load that was not held is no point to deploy at, and its rate is only what was offered. */
export function pointsOf(cells: MatrixState['cells']): Point[] {
  return cells.flatMap(({ row, column, state, figures }) => {
    if (state !== 'measured' || !figures) return [];
    const { tokens_per_s_per_gpu, tokens_per_s_per_user } = figures;
    return [{ row, column, tokens_per_s_per_gpu, tokens_per_s_per_user }];
  });
}

function undominated(points: Point[]): Point[] {
  const perUser = (point: Point): number => point.tokens_per_s_per_user ?? 0;
  const sorted = points.toSorted(
    (a, b) => perUser(b) - perUser(a) || b.tokens_per_s_per_gpu - a.tokens_per_s_per_gpu,
  );
  const frontier: Point[] = [];
  for (const point of sorted) {
    if (point.tokens_per_s_per_gpu > (frontier.at(-1)?.tokens_per_s_per_gpu ?? -1)) frontier.push(point);
  }
  return frontier;
}

function differenceOf(before: Point[], after: Point[], waiting: Set<string>): Difference {
  const [had, has] = [before, after].map((points) => new Map(points.map((point) => [cellKey(point), point])));
  const place = ({ row, column }: Point): Pick<Point, 'row' | 'column'> => ({ row, column });
  const ratio = (now: number | null, then: number | null): number | null =>
    now && then ? significant(now / then) : null;
  const ratios = after.flatMap((now) => {
    const then = had?.get(cellKey(now));
    const perGpu = then && ratio(now.tokens_per_s_per_gpu, then.tokens_per_s_per_gpu);
    if (!perGpu) return [];
    const perUser = ratio(now.tokens_per_s_per_user, then.tokens_per_s_per_user);
    return [{ ...place(now), tokens_per_s_per_gpu: perGpu, tokens_per_s_per_user: perUser }];
  });
  return {
    ratios,
    added: after.filter((point) => !had?.has(cellKey(point))).map(place),
    lost: before.filter((point) => !has?.has(cellKey(point)) && !waiting.has(cellKey(point))).map(place),
    earlier_frontier: undominated(before),
  };
}
