import type { Spec } from '../spec/schema.js';
import { settingDifferences } from '../study/name-in-use.js';
import type { Problem } from '../support/errors.js';
import { canonicalJson } from '../support/plain-data.js';

// A comparison and a sweep are both a matrix: named configs in rows, and in columns the windows or the loads that
// each is measured on. Nothing is searched but the load.

export type MatrixKind = 'compare' | 'sweep';

export interface Column {
  name: string;
  /** Its place among the windows of its part's spec. */
  window: number;
  /** Null: search for the highest load that holds the SLO. */
  load: NonNullable<Spec['load']> | null;
}

/** The columns of one row that read the same trace file, with the spec of a study that would measure them. */
export interface Part {
  row: string;
  spec: Spec;
  /** The study whose winner is to replace the spec's engine. */
  best_of?: string;
  columns: Column[];
  /** For messages: where the input has the keys of `spec` that are this part's own. */
  keys: Record<string, string>;
}

export interface Matrix {
  kind: MatrixKind;
  name: string;
  /** In the order of the input. */
  columns: string[];
  parts: Part[];
  /** No other trial may share a row's host. */
  alone: boolean;
  /** The sweep to give the difference from, if not the last run under this name. */
  against?: string;
}

/** The problem of a part's spec, at the key of the input that caused it. */
export function inInput(keys: Part['keys'], problem: Problem): Problem {
  const key = problem.key ?? '';
  const own = Object.keys(keys).findLast((prefix) => `${key}.`.startsWith(`${prefix}.`));
  return own === undefined ? problem : { ...problem, key: keys[own] + key.slice(own.length) };
}

/** What a host has against a part, naming its row. */
export function ofPart({ row, keys }: Part, problems: Problem[]): Problem[] {
  return problems.map((problem) => ({
    ...inInput(keys, problem),
    message: `${problem.message} (for ${row})`,
  }));
}

/** One line for each thing that differs. What differs in every row alike is said once. */
export function matrixDifferences(a: Matrix, b: Matrix): string[] {
  const layout = ({ parts }: Matrix): string[] => [
    ...new Set(parts.map(({ row, best_of }) => (best_of ? `${row} (best of ${best_of})` : row))),
  ];
  const rearranged = [
    ...listDifference('configs', layout(a), layout(b)),
    ...listDifference(a.kind === 'compare' ? 'windows' : 'loads', a.columns, b.columns),
  ];
  if (rearranged.length > 0) return rearranged;
  if (a.parts.length !== b.parts.length) return ['the windows are spread over other files'];

  const byPart = a.parts.map((part, index) => {
    const other = b.parts[index]!;
    const [before, after] = [part, other].map(({ columns }) => columns.map(({ name }) => name));
    return [...listDifference('measured on', before!, after!), ...settingDifferences(part.spec, other.spec)];
  });
  const isEverywhere = (line: string): boolean => byPart.every((lines) => lines.includes(line));
  const lines = byPart.flatMap((lines, index) =>
    lines.map((line) => (isEverywhere(line) ? line : `${a.parts[index]!.row}: ${line}`)),
  );
  return [...new Set(lines)];
}

function listDifference(what: string, a: string[], b: string[]): string[] {
  return canonicalJson(a) === canonicalJson(b) ? [] : [`${what}: ${a.join(', ')} -> ${b.join(', ')}`];
}
