import * as Plot from '@observablehq/plot';
import type { CompareResult, SweepResult } from '../../matrix/result.js';
import { pointsOf } from '../../sweep/answer.js';
import { scoreText } from '../compare.js';
import { plain } from '../text.js';
import { type Figure, GREY, type Legend, RATE_LABEL } from './figure.js';

export function windowsFigure({ cells, columns }: CompareResult, legend: Legend): Figure | null {
  const points = cells.flatMap((cell) => {
    if (cell.state !== 'measured' || !cell.figures) return [];
    const { request_rate_per_gpu: rate, interval } = cell.figures;
    const [low, high] = interval ?? [rate, rate];
    const title = plain(`${cell.row}, ${cell.column}: ${scoreText(cell)}`);
    return [{ row: cell.row, window: cell.column, rate, low, high, color: legend.get(cell.row), title }];
  });
  if (points.length === 0) return null;
  const place = { fx: 'window', x: 'row' };
  return {
    title: 'Score by window',
    note: 'Bars are where each score is likely to lie.',
    legend,
    plot: {
      fx: { label: null, domain: columns, axis: 'bottom', padding: 0.3, grid: false, tickFormat: plain },
      x: { axis: null, type: 'point', domain: [...legend.keys()], grid: false },
      y: { label: RATE_LABEL, zero: true, nice: true },
      marks: [
        Plot.ruleX(points, { ...place, y1: 'low', y2: 'high', stroke: 'color' }),
        Plot.dot(points, { ...place, y: 'rate', r: 4, fill: 'color', title: 'title' }),
      ],
    },
  };
}

export function frontierFigure({ cells, frontier, difference }: SweepResult, legend: Legend): Figure | null {
  const points = pointsOf(cells)
    .filter(({ tokens_per_s_per_user }) => tokens_per_s_per_user !== null)
    .map((point) => ({
      ...point,
      color: legend.get(point.row),
      title: plain(`${point.row} at ${point.column}`),
    }));
  if (points.length === 0) return null;
  const place = { x: 'tokens_per_s_per_user', y: 'tokens_per_s_per_gpu' };
  return {
    title: 'Throughput against speed for each user',
    note: `The line is the frontier${difference ? '; the dashed one is the earlier frontier' : ''}.`,
    legend,
    plot: {
      x: { label: 'tokens/s/user', zero: true, nice: true },
      y: { label: 'tokens/s/GPU', zero: true, nice: true },
      marks: [
        Plot.line(difference?.earlier_frontier ?? [], { ...place, stroke: GREY, strokeDasharray: '5 3' }),
        Plot.line(frontier, place),
        Plot.dot(points, { ...place, r: 4, fill: 'color', title: 'title' }),
      ],
    },
  };
}
