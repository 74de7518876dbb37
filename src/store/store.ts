import { mkdir, readdir, readFile } from 'node:fs/promises';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { z } from 'zod';
import {
  type AnyResult,
  isMatrixResult,
  type Kind,
  KIND_NAMES,
  kindOf,
  type MatrixResult,
} from '../matrix/result.js';
import { studyName } from '../spec/schema.js';
import { RESULT_FORMAT, type StudyResult } from '../study/result.js';
import type { Trial } from '../study/trial.js';
import { InputError, messageOf } from '../support/errors.js';
import { inside, nullIfMissing } from '../system/chunks.js';
import { Reports } from './reports.js';

const SUMMARY = 'summary.json';
const SPEC = 'spec.json';
const RUNS = 'runs';

const part = z.looseObject({});
const format = z.literal(RESULT_FORMAT);
/** Enough to tell a result from a damaged or foreign file. */
const storedShape = z.union([
  z.looseObject({
    format,
    study: z.looseObject({ spec: part, baseline: part, hardware: part, engine: part, trace: part }),
    trials: z.array(z.looseObject({ config: part, probes: z.array(part), measurements: z.array(part) })),
  }),
  z.looseObject({ format, cells: z.array(part), trials: z.array(part) }),
]);

type ResultOf<Wanted extends Kind> = Wanted extends 'study' ? StudyResult : MatrixResult;

/** Results on disk: one folder for each study, comparison and sweep. */
export class Store {
  readonly dir: string;
  readonly reports: Reports;

  constructor(dir: string) {
    this.dir = resolve(dir);
    this.reports = new Reports(this.dir);
  }

  folder(name: string): string {
    return inside(this.dir, name);
  }

  /** Where a worker of this store keeps its logs until they are collected. */
  hostFolder(worker: string): string {
    return join(this.dir, '.hosts', worker);
  }

  async names(): Promise<string[]> {
    const entries = (await readdir(this.dir).catch(nullIfMissing)) ?? [];
    return entries.filter((name) => !name.startsWith('.'));
  }

  read(name: string): Promise<StudyResult | null> {
    return readResult(this.folder(name));
  }

  readAny(name: string): Promise<AnyResult | null> {
    return readSummary(join(this.folder(name), SUMMARY));
  }

  /** What a spec's key names: a result in this store, or a results folder by its absolute path. */
  async find<Wanted extends Kind>(kind: Wanted, source: string, key?: string): Promise<ResultOf<Wanted>> {
    const folder = isAbsolute(source) ? source : studyName.safeParse(source).success && this.folder(source);
    const result = folder && ofKind(kind, await readSummary(join(folder, SUMMARY)), key);
    if (result) return result;
    const message = `"${source}" is neither a ${KIND_NAMES[kind]} in ${this.dir} nor the absolute path of a results folder`;
    throw new InputError([{ key, message }]);
  }

  async write(result: AnyResult): Promise<void> {
    const folder = this.folder(result.name);
    await writeJson(join(folder, SUMMARY), result);
    // What the `temporal` CLI needs to reopen the study.
    if (!isMatrixResult(result)) await writeJson(join(folder, SPEC), result.study.spec);
    this.reports.changed(result.name, result.status !== 'running');
  }

  /** A matrix's summary leaves out the probes. */
  writeTrial(folder: string, trial: Trial): Promise<void> {
    return writeJson(join(inside(this.dir, folder), 'trial.json'), { format: RESULT_FORMAT, ...trial });
  }

  /** Keeps a run that the next one under its name is about to replace. */
  archive(result: MatrixResult): Promise<void> {
    const file = `${result.started_at.replace(/\D/g, '')}.json`;
    return writeJson(join(this.folder(result.name), RUNS, file), result);
  }

  /** Newest first. */
  async archived(name: string): Promise<MatrixResult[]> {
    const folder = join(this.folder(name), RUNS);
    const files = ((await readdir(folder).catch(nullIfMissing)) ?? []).filter((file) =>
      /^\d+\.json$/.test(file),
    );
    const runs = await Promise.all(
      files
        .sort()
        .reverse()
        .map((file) => readSummary(join(folder, file))),
    );
    return runs.filter((run) => run !== null).filter(isMatrixResult);
  }
}

/** The result in a study's folder, wherever that is. Null if it has none. */
export async function readResult(folder: string): Promise<StudyResult | null> {
  return ofKind('study', await readSummary(join(folder, SUMMARY)), 'name');
}

/** Throws an InputError for a result of another kind. */
export function ofKind<Wanted extends Kind>(
  kind: Wanted,
  result: AnyResult | null,
  key?: string,
): ResultOf<Wanted> | null {
  if (result && kindOf(result) !== kind) throw otherKind(result.name, kindOf(result), kind, key);
  return result as ResultOf<Wanted> | null;
}

export function otherKind(name: string, found: Kind, wanted: Kind, key?: string): InputError {
  return new InputError([
    { key, message: `"${name}" is a ${KIND_NAMES[found]}, not a ${KIND_NAMES[wanted]}` },
  ]);
}

export function nullIfUnreadable(error: unknown): null {
  if (error instanceof InputError) return null;
  throw error;
}

async function readSummary(file: string): Promise<AnyResult | null> {
  const text = await readFile(file, 'utf8').catch(nullIfMissing);
  if (text === null) return null;
  let result: { format?: unknown } | null;
  try {
    result = JSON.parse(text) as typeof result;
  } catch (error) {
    throw new InputError([{ file, message: `is not JSON: ${messageOf(error)}` }]);
  }
  const format = Number(result?.format);
  if (format > RESULT_FORMAT) {
    throw new InputError([{ file, message: `has format ${format}, which needs a newer redline` }]);
  }
  if (!storedShape.safeParse(result).success) {
    throw new InputError([{ file, message: "is not a study's result" }]);
  }
  return result as AnyResult;
}

async function writeJson(path: string, data: unknown): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFileAtomic(path, `${JSON.stringify(data, null, 2)}\n`);
}
