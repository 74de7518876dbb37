import type { SweepResult } from '../matrix/result.js';
import { type Cell, cellKey } from '../matrix/state.js';
import type { Section } from './markdown.js';
import { figure, moment } from './text.js';

export function sweepSections(result: SweepResult): Section[] {
  const { rows, cells, frontier } = result;
  const gpusOf = (row: string): string => String(rows.find(({ name }) => name === row)?.gpus);
  const byKey = new Map(cells.map((cell) => [cellKey(cell), cell]));
  const tableOf = (shown: Cell[]): string[][] => [
    ['recipe', 'GPUs', 'load', 'tokens/s/GPU', 'tokens/s/user', 'TTFT p50', 'requests'],
    ...shown.map((cell) => [cell.row, gpusOf(cell.row), cell.column, ...figureTexts(cell)]),
  ];
  return [
    { title: 'Frontier', table: tableOf(frontier.map((point) => byKey.get(cellKey(point))!)) },
    ...differenceSections(result),
    { title: 'All points', table: tableOf(cells) },
  ];
}

export function pointText({ state, figures }: Cell): string {
  if (state !== 'measured' || !figures) return state === 'infeasible' ? 'not held' : state;
  return `${figure(figures.tokens_per_s_per_gpu)} tokens/s/GPU, ${orDash(figures.tokens_per_s_per_user)} tokens/s/user`;
}

function figureTexts({ state, figures }: Cell): string[] {
  if (!figures) return [state, '-', '-', '-'];
  const { tokens_per_s_per_gpu, tokens_per_s_per_user, ttft_ms, requests } = figures;
  return [
    state === 'measured' ? figure(tokens_per_s_per_gpu) : 'not held',
    orDash(tokens_per_s_per_user),
    ttft_ms ? `${figure(ttft_ms.p50)} ms` : '-',
    figure(requests),
  ];
}

function differenceSections({ earlier, difference }: SweepResult): Section[] {
  if (!earlier || !difference) return [];
  const moved = difference.ratios.filter(
    (one) => one.tokens_per_s_per_gpu !== 1 || (one.tokens_per_s_per_user ?? 1) !== 1,
  );
  const same = difference.ratios.length - moved.length;
  const listed = (what: string, points: Pick<Cell, 'row' | 'column'>[]): string[] =>
    [...new Set(points.map(({ row }) => row))].map((name) => {
      const columns = points.filter(({ row }) => row === name).map(({ column }) => column);
      return `${what}: ${name} at ${columns.join(', ')}`;
    });
  return [
    {
      title: `Difference from ${earlier.name} of ${moment(earlier.started_at)}`,
      table: [
        ['recipe', 'load', 'tokens/s/GPU', 'tokens/s/user'],
        ...moved.map((one) => [
          one.row,
          one.column,
          change(one.tokens_per_s_per_gpu),
          change(one.tokens_per_s_per_user),
        ]),
      ],
      lines: [
        ...earlier.changes.map(({ row, lines }) => `changed: ${row}: ${lines.join('; ')}`),
        ...listed('new', difference.added),
        ...listed('only earlier', difference.lost),
        ...(same > 0 ? [`the same: ${same} of ${difference.ratios.length} shared points`] : []),
      ],
    },
  ];
}

function change(ratio: number | null): string {
  return ratio === null ? '-' : `${ratio >= 1 ? '+' : ''}${(100 * (ratio - 1)).toFixed(1)}%`;
}

function orDash(value: number | null): string {
  return value === null ? '-' : figure(value);
}
