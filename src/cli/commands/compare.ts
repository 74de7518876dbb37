import type { Command } from 'commander';
import { dryRun, printPreview } from '../dry-run.js';
import { matrixFile, readMatrixData } from '../matrix-file.js';
import { addExamples } from '../options.js';
import { addMatrixOptions, type MatrixCommandOptions, runMatrix } from '../run-matrix.js';

export function define(command: Command): void {
  addMatrixOptions(command).action(async (path: string, options: MatrixCommandOptions) => {
    const file = matrixFile('compare', await readMatrixData(path, options.set));
    if (options.dryRun) printPreview(await dryRun(file, options), options);
    else await runMatrix(file, options);
  });
  addExamples(command, 'compare examples/compare.yaml', 'compare week.yaml --dry-run');
}
