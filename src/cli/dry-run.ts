import { tmpdir } from 'node:os';
import { withWinners } from '../activities/matrix.js';
import { draftStudy } from '../host/resolve/resolve.js';
import { shortageNotes, thisMachine } from '../host/resolve/this-machine.js';
import { ofPart, type Part } from '../matrix/matrix.js';
import type { Resolved } from '../matrix/plan.js';
import { type MatrixPreview, previewMatrix } from '../matrix/preview.js';
import type { Row } from '../matrix/state.js';
import { renderPreview } from '../report/matrix-preview.js';
import { ofKind, Store } from '../store/store.js';
import { InputError } from '../support/errors.js';
import { EXIT, printResult } from './command.js';
import type { MatrixFile } from './matrix-file.js';
import { workerOptions } from './options.js';
import type { MatrixCommandOptions } from './run-matrix.js';

/** Runs nothing that the spec names, so it is safe on a spec from anyone. */
export async function dryRun(
  { matrix, locate }: MatrixFile,
  options: MatrixCommandOptions,
): Promise<MatrixPreview> {
  const store = new Store(options.store);
  try {
    const last = ofKind(matrix.kind, await store.readAny(matrix.name), 'name');
    const runs = last && !options.fresh ? [last, ...(await store.archived(matrix.name))] : [];
    const parts: Resolved[] = [];
    for (const part of await withWinners(store, matrix.parts))
      parts.push(await draft(part, last?.rows ?? []));
    return previewMatrix(matrix, parts, runs);
  } catch (error) {
    throw error instanceof InputError ? new InputError(locate(error.problems), error.hint) : error;
  }
}

export function printPreview(preview: MatrixPreview, options: MatrixCommandOptions): void {
  printResult(options, preview, () => renderPreview(preview));
  if (preview.rows.some(({ illegal }) => illegal.length > 0)) process.exitCode = EXIT.no;
}

/** Only a host can tell the engine's build, so the last run's is assumed, on its kind of GPU. */
async function draft(part: Part, measured: Row[]): Promise<Resolved> {
  const { spec } = part;
  const alike = measured.filter(({ engine }) => engine.kind === spec.engine.kind);
  const last = alike.find(({ name }) => name === part.row) ?? alike[0];
  const machine = await thisMachine(spec, { ...workerOptions({}).hosts, dir: tmpdir() });
  const gpu_kind = (spec.hardware.gpu_kind ? null : last?.gpu_kind) ?? machine.hardware.gpu_kind;
  const study = await draftStudy(spec, { ...machine.hardware, gpu_kind }).catch((error: unknown) => {
    throw error instanceof InputError ? new InputError(ofPart(part, error.problems), error.hint) : error;
  });
  const engine = {
    version: last?.engine.version ?? null,
    revision: spec.engine.revision ?? last?.engine.revision ?? null,
  };
  const notes = [...study.notes, ...machine.notes, ...shortageNotes(machine, study.hardware.gpus)];
  return { ...part, study: { ...study, engine, notes } };
}
