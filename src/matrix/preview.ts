import { illegalReasons } from '../engines/config.js';
import { sum } from '../support/numbers.js';
import type { Matrix, MatrixKind } from './matrix.js';
import { newMatrixState, type Resolved } from './plan.js';
import { asEarlier, withReuse } from './reuse.js';
import type { MatrixState } from './state.js';

export interface RowPreview {
  name: string;
  gpus: number;
  command: string;
  /** The columns that a run would measure, and those that an earlier one has. */
  to_measure: string[];
  reused: string[];
  /** What the matrix's edit does to it. */
  edits: string[];
  /** From the last run under this name. */
  changes: string[];
  /** Why it cannot start. */
  illegal: string[];
}

export interface MatrixPreview {
  kind: MatrixKind;
  name: string;
  rows: RowPreview[];
  /** If every probe runs its whole window and each search uses all its probes. Launches come on top. */
  replay_gpu_seconds: number;
  notes: string[];
}

/** What a run would do after these earlier ones, newest first. */
export function previewMatrix(matrix: Matrix, parts: Resolved[], runs: MatrixState[]): MatrixPreview {
  const state = withReuse(newMatrixState(matrix, parts, ''), runs);
  const changes = runs[0] ? asEarlier(runs[0], state).changes : [];
  const rows = state.rows.map(({ name, gpus, command, config, engine }): RowPreview => {
    const columns = (reused: boolean): string[] =>
      state.cells.filter((cell) => cell.row === name && cell.reused === reused).map(({ column }) => column);
    return {
      name,
      gpus,
      command,
      to_measure: columns(false),
      reused: columns(true),
      edits: [],
      changes: changes.find(({ row }) => row === name)?.lines ?? [],
      illegal: illegalReasons(engine.kind, config, parts.find(({ row }) => row === name)!.study),
    };
  });
  const seconds = parts.flatMap(({ row, study: { spec, trace }, columns }) => {
    const { gpus, to_measure } = rows.find(({ name }) => name === row)!;
    return columns
      .filter(({ name }) => to_measure.includes(name))
      .map(
        ({ window, load }) => gpus * trace.windows[window]!.replay_s * (load ? 1 : spec.search.max_probes),
      );
  });
  return {
    kind: matrix.kind,
    name: matrix.name,
    rows,
    replay_gpu_seconds: Math.round(sum(seconds)),
    notes: state.notes,
  };
}
