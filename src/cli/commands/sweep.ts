import type { Command } from 'commander';
import { renderPreview } from '../../report/matrix-preview.js';
import { EXIT, printResult } from '../command.js';
import { dryRun } from '../dry-run.js';
import { matrixFile, readMatrixData } from '../matrix-file.js';
import { addExamples } from '../options.js';
import { addMatrixOptions, type MatrixCommandOptions, runMatrix } from '../run-matrix.js';

export function define(command: Command): void {
  addMatrixOptions(command).action(async (path: string, options: MatrixCommandOptions) => {
    const file = matrixFile('sweep', await readMatrixData(path, options.set));
    if (!options.dryRun) return runMatrix(file, options);
    const preview = await dryRun(file, options);
    printResult(options, preview, () => renderPreview(preview));
    if (preview.rows.some(({ illegal }) => illegal.length > 0)) process.exitCode = EXIT.no;
  });
  addExamples(command, 'sweep examples/sweep.yaml', 'sweep week.yaml --dry-run');
}
