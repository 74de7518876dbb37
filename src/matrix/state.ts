import type { EngineKind, Slo, TraceSpec } from '../spec/schema.js';
import type { Config } from '../study/config.js';
import type { Fingerprint } from '../study/fingerprint.js';
import type { Percentiles } from '../study/probe.js';
import type { EngineBuild, WindowFacts } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import type { MatrixKind } from './matrix.js';

// A matrix's state travels in one Temporal payload, so it holds a few figures for each cell and no probes.
// The store keeps each trial whole, in `trials/<id>/trial.json`.

export interface Row {
  name: string;
  /** The study that this config won. */
  best_of: string | null;
  model: string;
  engine: EngineBuild & { kind: EngineKind };
  gpu_kind: string;
  gpus: number;
  config: Config;
  /** The launch command for a shell, one line per process. */
  command: string;
  /** Of its first cell. */
  fingerprint: Fingerprint;
}

/** A stretch of traffic that cells are measured on. */
export interface Window extends WindowFacts {
  /** The column, if each has its own window. */
  name: string | null;
  path: string;
  sha256: string;
}

/** Of the probe behind a cell: the highest that passed, or the one at the cell's fixed load. */
export interface Figures {
  sampling_u: number;
  requests: number;
  request_rate: number;
  request_rate_per_gpu: number;
  /** Where `request_rate_per_gpu` is likely to lie. Null for a fixed load, whose rate is given. */
  interval: [number, number] | null;
  /** The top of the load range passed, so the config may carry more. */
  at_least: boolean;
  /** It rests on too few requests to be precise. */
  rough: boolean;
  pass_rate: number;
  /** Output tokens. */
  tokens_per_s_per_gpu: number;
  /** Input and output tokens. */
  total_tokens_per_s_per_gpu: number;
  /** The pace of the median reply. Null where replies have one token. */
  tokens_per_s_per_user: number | null;
  ttft_ms: Percentiles | null;
  tpot_ms: Percentiles | null;
}

export interface Cell {
  row: string;
  column: string;
  /** A digest of all that can change its figures. */
  fingerprint: string;
  /** `infeasible`: measured, and the SLO or the load was not held. `missing`: the measurement failed. */
  state: 'pending' | 'measured' | 'infeasible' | 'missing';
  /** Why it is infeasible or missing, in words. */
  reason: string | null;
  /** Set if measured, and for a fixed load that was not held. */
  figures: Figures | null;
  trial: number | null;
  /** An earlier run under this name measured it. */
  reused: boolean;
}

/** One launch of a row. */
export interface Launched extends Pick<
  Trial,
  'id' | 'gpus' | 'outcome' | 'phase' | 'failure' | 'hosts' | 'gpu_seconds' | 'started_at' | 'ended_at'
> {
  row: string;
}

/** The sweep that another is set against. */
export interface Earlier {
  name: string;
  started_at: string;
  points: (Pick<Cell, 'row' | 'column'> & Pick<Figures, 'tokens_per_s_per_gpu' | 'tokens_per_s_per_user'>)[];
  /** For each row that both have and that differs, lines such as `engine.args.X: 1 -> 2`. */
  changes: { row: string; lines: string[] }[];
}

/** What changes while a matrix is measured. */
export interface MatrixHead {
  name: string;
  status: 'running' | 'completed' | 'canceled' | 'failed';
  stop_reason: string | null;
  ended_at: string | null;
}

export interface MatrixState extends MatrixHead {
  kind: MatrixKind;
  started_at: string;
  slo: Slo;
  replay: Pick<TraceSpec, 'request_mode' | 'time_scale' | 'length_scale'>;
  windows: Window[];
  /** A comparison's baseline is the first. */
  rows: Row[];
  columns: string[];
  cells: Cell[];
  /** Of every run under this name. */
  trials: Launched[];
  earlier: Earlier | null;
  /** What resolving assumed or changed, in words. */
  notes: string[];
}

/** The head, with only the cells and the trials that changed. */
export type MatrixUpdate = MatrixHead & Pick<MatrixState, 'cells' | 'trials'>;

export function cellKey({ row, column }: Pick<Cell, 'row' | 'column'>): string {
  return JSON.stringify([row, column]);
}

/** Measured to an answer, so that measuring it again would only cost time. */
export function isAnswered({ state }: Cell): boolean {
  return state === 'measured' || state === 'infeasible';
}

/** The first with the second's head, and with its cells and trials added or replaced. */
export function updated<State extends MatrixUpdate>(state: State, update: MatrixUpdate): State {
  const merged = <Item>(key: (item: Item) => unknown, items: Item[]): Item[] => [
    ...new Map(items.map((item) => [key(item), item])).values(),
  ];
  return {
    ...state,
    ...update,
    cells: merged(cellKey, [...state.cells, ...update.cells]),
    trials: merged(({ id }) => id, [...state.trials, ...update.trials]),
  };
}
