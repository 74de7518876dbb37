import { existsSync } from 'node:fs';
import { type AnyResult, isMatrixResult } from '../matrix/result.js';
import { renderMatrix } from '../report/matrix.js';
import { renderResult } from '../report/terminal.js';
import type { Store } from '../store/store.js';
import { printResult } from './command.js';
import { wantsColor } from './progress-view.js';

export function printSummary(result: AnyResult, store: Store, options: { json?: boolean }): void {
  const folder = existsSync(store.folder(result.name)) ? store.folder(result.name) : undefined;
  printResult(options, result, () =>
    isMatrixResult(result)
      ? renderMatrix(result, folder)
      : renderResult(result, { folder, color: wantsColor(process.stdout) }),
  );
}
