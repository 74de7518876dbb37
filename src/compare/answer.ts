import type { Cell, MatrixState } from '../matrix/state.js';
import { maxBy, significant } from '../support/numbers.js';
import { findingsOf } from './findings.js';
import { isWithinNoise, meanRate, type Rate, type Ratio, ratioOf } from './ratio.js';

export interface WindowWinner {
  window: string;
  /** The highest score. Null if two share it exactly, or if no other candidate was measured. */
  winner: string | null;
  /** The candidates within noise of the highest score, that one included. Empty if it stands alone. */
  tied: string[];
}

export interface Standing {
  name: string;
  gpus: number;
  wins: number;
  /** The wins with no other candidate within noise. */
  clear_wins: number;
  /** How many windows it has a score on. */
  scored: number;
  /** The windows whose measurement failed, and those where no load held the SLO. Neither is in the mean. */
  missing: string[];
  infeasible: string[];
  mean_request_rate_per_gpu: number | null;
  /** To the baseline. Null for the baseline itself. */
  gain: Ratio | null;
}

export interface Comparison {
  baseline: string;
  /** The highest mean, among the candidates with a score on every window that any has one on. */
  best: string | null;
  candidates: Standing[];
  winners: WindowWinner[];
  findings: string[];
}

export type Table = Pick<MatrixState, 'columns' | 'cells'> & { rows: { name: string; gpus: number }[] };

export function comparisonOf(table: Table): Comparison {
  const baseline = table.rows[0]!.name;
  const winners = table.columns.map((column) => winnerOf(table, column));
  const candidates = table.rows.map((row) => standingOf(table, row, winners));
  const scored = new Set(table.cells.filter(({ figures }) => figures).map(({ column }) => column)).size;
  const complete = candidates.filter((candidate) => scored > 0 && candidate.scored === scored);
  const best = maxBy(complete, (candidate) => candidate.mean_request_rate_per_gpu ?? 0)?.name ?? null;
  const comparison = { baseline, best, candidates, winners };
  const leads = (row: string, other: string): Ratio | null => ratioBetween(table, row, other);
  return { ...comparison, findings: findingsOf(table, comparison, leads) };
}

function winnerOf({ cells }: Table, window: string): WindowWinner {
  const measured = cells.filter(
    ({ column, state }) => column === window && ['measured', 'infeasible'].includes(state),
  );
  const scores = measured.flatMap(({ row, figures }) => (figures ? [{ row, ...figures }] : []));
  const top = maxBy(scores, (score) => score.request_rate_per_gpu);
  if (!top || measured.length < 2) return { window, winner: null, tied: [] };
  const close = scores.filter((score) => isWithinNoise(top, score));
  const isShared = close.some(
    (score) => score !== top && score.request_rate_per_gpu === top.request_rate_per_gpu,
  );
  return {
    window,
    winner: isShared ? null : top.row,
    tied: close.length > 1 ? close.map(({ row }) => row) : [],
  };
}

function standingOf(table: Table, { name, gpus }: Table['rows'][number], winners: WindowWinner[]): Standing {
  const own = table.cells.filter(({ row }) => row === name);
  const windowsIn = (wanted: Cell['state']): string[] =>
    own.filter(({ state }) => state === wanted).map(({ column }) => column);
  const rates = own.flatMap(({ figures }) => figures ?? []);
  const won = winners.filter(({ winner }) => winner === name);
  const baseline = table.rows[0]!.name;
  return {
    name,
    gpus,
    wins: won.length,
    clear_wins: won.filter(({ tied }) => tied.length === 0).length,
    scored: rates.length,
    missing: windowsIn('missing'),
    infeasible: windowsIn('infeasible'),
    mean_request_rate_per_gpu: rates.length > 0 ? significant(meanRate(rates), 6) : null,
    gain: name === baseline ? null : ratioBetween(table, name, baseline),
  };
}

function ratioBetween({ columns, cells }: Table, row: string, other: string): Ratio | null {
  const pairs = columns.flatMap((column): [Rate, Rate][] => {
    const [a, b] = [row, other].map((name) =>
      cells.find((cell) => cell.row === name && cell.column === column),
    );
    return a?.figures && b?.figures ? [[a.figures, b.figures]] : [];
  });
  return ratioOf(pairs);
}
