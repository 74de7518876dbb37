import type { Command } from 'commander';
import { InputError } from '../../support/errors.js';
import { dryRun, printPreview } from '../dry-run.js';
import { matrixFile, readMatrixData } from '../matrix-file.js';
import { withRecipes } from '../matrix-file/recipes.js';
import { addExamples } from '../options.js';
import { addMatrixOptions, type MatrixCommandOptions, runMatrix } from '../run-matrix.js';
import { say } from '../say.js';
import { addEditOptions, type EditOptions, fileNotes, withEffects, writeBack } from '../sweep-edit.js';

export function define(command: Command): void {
  addEditOptions(addMatrixOptions(command)).action(sweep);
  addExamples(
    command,
    'sweep examples/sweep.yaml',
    "sweep recipes.yaml --set 'matrix.edit={env.OMP_NUM_THREADS: 1}' --dry-run",
    'sweep recipes.yaml --write --changelog perf-changelog.yaml --config-key KEY',
  );
}

async function sweep(path: string, options: MatrixCommandOptions & EditOptions): Promise<void> {
  if (options.changelog && !options.write)
    throw new InputError([{ file: '--changelog', message: 'needs --write' }]);
  const written = await readMatrixData(path, options.set);
  const { files, ...expanded } = await withRecipes(written);
  const file = matrixFile('sweep', expanded);
  if (options.dryRun) return printPreview(withEffects(await dryRun(file, options), file, files), options);
  if (options.write) return writeBack(written.data, files, options);
  for (const note of fileNotes(files)) say(`note: ${note}`);
  await runMatrix(file, options);
}
