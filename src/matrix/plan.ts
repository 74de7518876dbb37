import { shellCommand } from '../engines/command.js';
import { totalGpus } from '../engines/config.js';
import { type Fingerprint, fingerprintOf } from '../study/fingerprint.js';
import type { Study } from '../study/study.js';
import type { Measurement, TrialPlan } from '../study/trial.js';
import { minBy } from '../support/numbers.js';
import { canonicalJson } from '../support/plain-data.js';
import { hash32 } from '../support/random.js';
import type { Column, Matrix, Part } from './matrix.js';
import { type Cell, cellKey, type MatrixState, type Row, type Window } from './state.js';

const MAX_NOTES = 50;

/** A part as a host has frozen it. */
export interface Resolved extends Part {
  study: Study;
}

/** One launch of a row, and the cell that each of its measurements is for. */
export interface Job {
  row: string;
  columns: string[];
  study: Study;
  plan: TrialPlan;
}

/** A matrix of which nothing is measured. */
export function newMatrixState(matrix: Matrix, parts: Resolved[], now: string): MatrixState {
  const { kind, name, columns } = matrix;
  const { slo, trace } = parts[0]!.spec;
  const { request_mode, time_scale, length_scale } = trace;
  const firsts = parts.filter(({ row }, index) => parts.findIndex((part) => part.row === row) === index);
  return {
    kind,
    name,
    status: 'running',
    stop_reason: null,
    started_at: now,
    ended_at: null,
    slo,
    replay: { request_mode, time_scale, length_scale },
    windows: windowsOf(matrix, parts),
    rows: firsts.map(rowOf),
    columns,
    cells: parts.flatMap(({ row, study, columns }) => columns.map((column) => newCell(row, study, column))),
    trials: [],
    earlier: null,
    notes: notesOf(parts),
  };
}

/** The next launch: the smallest, so that a row which no host can take holds up no other. */
export function nextJob(parts: Resolved[], pending: Cell[], alone: boolean): Job | undefined {
  const wanted = new Set(pending.map(cellKey));
  const open = [...new Set(parts.map(({ row }) => row))]
    .map((name) => parts.filter(({ row }) => row === name).reduce(joined))
    .map((part) => ({
      ...part,
      columns: part.columns.filter(({ name }) => wanted.has(cellKey({ row: part.row, column: name }))),
    }))
    .filter(({ columns }) => columns.length > 0);
  const part = minBy(open, ({ study }) => gpusOf(study));
  if (!part) return undefined;
  const { row, study, columns } = part;
  const measurements = columns.map((column) => measurementOf(study, column));
  return {
    row,
    columns: columns.map(({ name }) => name),
    study,
    plan: {
      purpose: 'manual',
      reason: row,
      config: study.baseline,
      gpus: gpusOf(study),
      alone,
      measurements,
    },
  };
}

/** One study for a row's windows in several files, so that it is launched once. */
function joined(first: Resolved, { study, columns }: Resolved): Resolved {
  const { trace } = first.study;
  const file = { path: study.spec.trace.path, sha256: study.trace.sha256 };
  const windows = [...trace.windows, ...study.trace.windows.map((window) => ({ ...window, file }))];
  const added = columns.map((column) => ({ ...column, window: column.window + trace.windows.length }));
  return {
    ...first,
    study: { ...first.study, trace: { ...trace, windows } },
    columns: [...first.columns, ...added],
  };
}

function gpusOf(study: Study): number {
  return totalGpus(study.spec.engine.kind, study.baseline, study);
}

/** Every row replays the same sample, so that its luck does not decide between them. */
function measurementOf({ spec, trace }: Study, { window, load }: Column): Measurement {
  const { start_s, duration_s, file } = trace.windows[window]!;
  return {
    window: { start_s, duration_s, file },
    seed: spec.search.seed,
    goal: load ? { kind: 'fixed', ...load } : { kind: 'find_max' },
  };
}

function rowOf({ row, best_of, study, columns }: Resolved): Row {
  const { spec, engine, hardware, baseline } = study;
  return {
    name: row,
    best_of: best_of ?? null,
    model: spec.model.id,
    engine: { kind: spec.engine.kind, ...engine },
    gpu_kind: hardware.gpu_kind,
    gpus: gpusOf(study),
    config: baseline,
    command: shellCommand(spec, baseline),
    fingerprint: cellFingerprint(study, { ...columns[0]!, load: null }),
  };
}

function newCell(row: string, study: Study, column: Column): Cell {
  const text = canonicalJson(cellFingerprint(study, column));
  const fingerprint = ['a', 'b', 'c']
    .map((salt) => hash32(salt, text).toString(16).padStart(8, '0'))
    .join('');
  return {
    row,
    column: column.name,
    fingerprint,
    state: 'pending',
    reason: null,
    figures: null,
    trial: null,
    reused: false,
  };
}

/** That of a study of this one cell, so that a cell does not depend on which others are measured with it. */
function cellFingerprint(study: Study, { window, load }: Column): Fingerprint {
  const spec = { ...study.spec, load: load ?? undefined };
  const trace = { ...study.trace, windows: study.trace.windows.slice(window, window + 1) };
  return fingerprintOf({ ...study, spec, trace }, study.baseline);
}

function windowsOf({ kind, columns }: Matrix, parts: Resolved[]): Window[] {
  return (kind === 'compare' ? columns : columns.slice(0, 1)).map((name) => {
    const { study, columns } = parts.find((part) => part.columns.some((column) => column.name === name))!;
    const facts = study.trace.windows[columns.find((column) => column.name === name)!.window]!;
    return {
      name: kind === 'compare' ? name : null,
      ...facts,
      path: study.spec.trace.path,
      sha256: study.trace.sha256,
    };
  });
}

/** A note that holds for every row is given once. */
function notesOf(parts: Resolved[]): string[] {
  const rowsOf = (some: Resolved[]): string[] => [...new Set(some.map(({ row }) => row))];
  const notes = [...new Set(parts.flatMap(({ study }) => study.notes))];
  return notes.slice(0, MAX_NOTES).map((note) => {
    const rows = rowsOf(parts.filter(({ study }) => study.notes.includes(note)));
    return rows.length === rowsOf(parts).length ? note : `${rows.join(', ')}: ${note}`;
  });
}
