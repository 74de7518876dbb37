import { existsSync } from 'node:fs';
import { renderResult } from '../report/terminal.js';
import type { Store } from '../store/store.js';
import type { StudyResult } from '../study/result.js';
import { printResult } from './command.js';
import { wantsColor } from './progress-view.js';

export function printSummary(result: StudyResult, store: Store, options: { json?: boolean }): void {
  const folder = store.folder(result.name);
  printResult(options, result, () =>
    renderResult(result, {
      folder: existsSync(folder) ? folder : undefined,
      color: wantsColor(process.stdout),
    }),
  );
}
