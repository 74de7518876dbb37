import { stripVTControlCharacters } from 'node:util';
import { filled } from '../../engines/placeholders.js';
import type { CounterSpec } from '../../spec/schema.js';
import type { Counts } from '../../study/counters.js';
import { significant, sum } from '../../support/numbers.js';
import { valueAt } from '../../support/plain-data.js';
import type { EngineProcess } from './engine-process.js';
import { GrowingFile } from './growing-file.js';
import type { Peers } from './peers.js';

/** A pattern sees only the start of a line, which bounds the time that it takes. */
const MAX_LINE_CHARS = 2000;

/** A running total from one process or file. Null while that does not have it. */
type Source = (signal: AbortSignal) => Promise<number | null>;

/** The spec's counters over one launch. */
export class Counters {
  private readonly totals = new Map<Source, number>();

  /** Before any process starts, so that no line is missed and no earlier launch's rows are counted. */
  static async open(specs: CounterSpec[], processes: EngineProcess[], peers?: Peers): Promise<Counters> {
    const sources = specs.map(async (spec) => {
      const own = processes.filter(({ plan }) => (spec.role ?? plan.role) === plan.role);
      return [spec.name, await sourcesOf(spec, own)] as const;
    });
    return new Counters(await Promise.all(sources), peers);
  }

  private constructor(
    private readonly sources: (readonly [string, Source[]])[],
    private readonly peers?: Peers,
  ) {}

  /** By how much each has grown since the last call. Nothing if the spec has no counters. */
  async sinceLast(signal: AbortSignal): Promise<{ counters?: Counts }> {
    const elsewhere = (await this.peers?.fileCounts()) ?? [];
    const counts = this.sources.map(async ([name, sources]) => {
      const here = await Promise.all(sources.map((source) => this.growth(source, signal)));
      const growths = [...here, ...elsewhere.map((counted) => counted[name])].flatMap((by) => by ?? []);
      return [name, growths.length > 0 ? significant(sum(growths), 12) : null] as const;
    });
    return counts.length > 0 ? { counters: Object.fromEntries(await Promise.all(counts)) } : {};
  }

  private async growth(source: Source, signal: AbortSignal): Promise<number | null> {
    const [before = 0, now] = [this.totals.get(source), await source(signal)];
    if (now === null) return null;
    this.totals.set(source, now);
    return now - before;
  }
}

async function sourcesOf(spec: CounterSpec, processes: EngineProcess[]): Promise<Source[]> {
  const { log, file } = spec;
  if (log !== undefined) return processes.map((process) => logSource(new RegExp(log), process));
  if (file === undefined)
    return processes.filter(({ plan }) => !plan.follower).map((process) => metricSource(spec, process));
  // Processes that share a file count it once.
  const paths = new Set(
    processes.filter(({ isHere }) => isHere).map(({ plan }) => filled(file, plan.placeholders)),
  );
  return Promise.all([...paths].map((path) => fileSource(spec, path)));
}

function logSource(pattern: RegExp, process: EngineProcess): Source {
  let lines = 0;
  process.lineListeners.push((line) => {
    if (pattern.test(stripVTControlCharacters(line).slice(0, MAX_LINE_CHARS))) lines++;
  });
  return () => Promise.resolve(lines);
}

function metricSource({ metric, where }: CounterSpec, { api }: EngineProcess): Source {
  return async (signal) => {
    const series = (await api.samples(signal)).samples.filter(({ name }) => name === metric);
    const chosen = series.filter(({ labels }) => matches(labels, where));
    return series.length > 0 ? sum(chosen.map(({ value }) => value)) : null;
  };
}

async function fileSource({ where, sum: field }: CounterSpec, path: string): Promise<Source> {
  const file = await GrowingFile.fromEnd(path);
  let total = 0;
  const count = (row: unknown): void => {
    const amount = field === undefined ? 1 : valueAt(row, field);
    if (typeof amount === 'number' && Number.isFinite(amount) && matches(row, where)) total += amount;
  };
  return async (signal) => ((await file.readRows(count, signal)) ? total : null);
}

function matches(row: unknown, where: CounterSpec['where'] = {}): boolean {
  return Object.entries(where).every(([key, value]) => String(valueAt(row, key)) === String(value));
}
