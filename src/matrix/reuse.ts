import { fingerprintDifferences, otherSettings } from '../study/name-in-use.js';
import type { InputError } from '../support/errors.js';
import { pointsOf } from '../sweep/answer.js';
import { KIND_NAMES } from './result.js';
import { cellKey, type Earlier, isAnswered, type MatrixState } from './state.js';

/** Logs older than this many launches stay in the store, but are no longer listed. */
const MAX_TRIALS = 300;
const MAX_CHANGE_LINES = 8;

/** The new state with every answer that the earlier runs, newest first, have for its cells. */
export function withReuse(state: MatrixState, runs: MatrixState[]): MatrixState {
  const answered = runs.flatMap(({ cells }) => cells.filter(isAnswered)).reverse();
  const byFingerprint = new Map(answered.map((cell) => [cell.fingerprint, cell]));
  const cells = state.cells.map((cell) => {
    const known = byFingerprint.get(cell.fingerprint);
    return known ? { ...known, row: cell.row, column: cell.column, reused: true } : cell;
  });
  return { ...state, cells };
}

/** The launches of a stored run, of which none is running any more. */
export function pastTrials({ trials }: MatrixState): MatrixState['trials'] {
  return trials
    .slice(-MAX_TRIALS)
    .map((trial) => (trial.outcome === null ? { ...trial, outcome: 'canceled', phase: null } : trial));
}

/** One line for each thing that the two measure differently. */
export function stateDifferences(before: MatrixState, after: MatrixState): string[] {
  const inRows = changedRows(before, after).flatMap(({ row, lines }) =>
    lines.map((line) => `${row}: ${line}`),
  );
  if (inRows.length > 0) return inRows;
  const [had, has] = [before, after].map(({ cells }) => new Map(cells.map((cell) => [cellKey(cell), cell])));
  const differing = [...before.cells, ...after.cells].filter(
    (cell) => had?.get(cellKey(cell))?.fingerprint !== has?.get(cellKey(cell))?.fingerprint,
  );
  return [...new Set(differing.map(({ column }) => `${column}: its traffic or its configs differ`))];
}

export function asEarlier(before: MatrixState, after: MatrixState): Earlier {
  const points = pointsOf(before.cells);
  return { name: before.name, started_at: before.started_at, points, changes: changedRows(before, after) };
}

function changedRows(before: MatrixState, after: MatrixState): Earlier['changes'] {
  return after.rows.flatMap(({ name, fingerprint }) => {
    const was = before.rows.find((row) => row.name === name);
    const lines = was ? fingerprintDifferences(was.fingerprint, fingerprint) : [];
    const more = lines.length - MAX_CHANGE_LINES;
    const shown = [
      ...lines.slice(0, MAX_CHANGE_LINES).map((line) => line.slice(0, 200)),
      ...(more > 0 ? [`and ${more} more`] : []),
    ];
    return lines.length > 0 ? [{ row: name, lines: shown }] : [];
  });
}

export function matrixInUse(
  { kind, name }: Pick<MatrixState, 'kind' | 'name'>,
  differences: string[],
): InputError {
  const anew =
    kind === 'sweep'
      ? `redline cancel ${name} and run this again, to measure only what changed`
      : '--fresh, once it has ended, to measure it all again';
  return otherSettings(`the ${KIND_NAMES[kind]} "${name}"`, differences, [
    'undo the change, to go on with it',
    anew,
    'a new name, to start afresh',
  ]);
}
