import type { MatrixResult } from '../matrix/result.js';
import { KIND_NAMES } from '../matrix/result.js';
import type { Cell } from '../matrix/state.js';
import { compareSections } from './compare.js';
import { isEmpty, markdownOf, type Section } from './markdown.js';
import { setupSections } from './matrix-setup.js';
import { sweepSections } from './sweep.js';
import { counted, plain, table, timeSpan } from './text.js';

/** `report.md`. */
export function matrixMarkdown(result: MatrixResult): string {
  const sections = [...answerSections(result), ...setupSections(result), notesOf(result)];
  return markdownOf(`${result.name}: a ${KIND_NAMES[result.kind]}`, leadOf(result), sections);
}

/** The summary for a terminal, which leaves the set-up to `report.md`. */
export function renderMatrix(result: MatrixResult, folder?: string): string {
  const sections = [
    ...answerSections(result),
    notesOf(result),
    { title: 'Files', lines: folder ? [folder] : [] },
  ];
  return renderSections(leadOf(result), sections);
}

export function renderSections(lead: string[], sections: Section[]): string {
  const parts = sections
    .filter((section) => !isEmpty(section))
    .map(({ title, lines = [], table: rows = [] }) => [
      title,
      ...[...(rows.length > 1 ? table(rows) : []), ...lines].map((line) => `  ${line}`),
    ]);
  return [lead, ...parts].map((lines) => lines.map(plain).join('\n')).join('\n\n');
}

/** Such as `19 of 21 measured, 2 missing`. */
export function tallyText(cells: Cell[]): string {
  const count = (wanted: Cell['state']): number => cells.filter(({ state }) => state === wanted).length;
  const reused = cells.filter((cell) => cell.reused).length;
  return [
    `${count('measured') + count('infeasible')} of ${cells.length} measured`,
    reused > 0 && `${reused} by an earlier run`,
    count('infeasible') > 0 && `${count('infeasible')} not held`,
    count('missing') > 0 && `${count('missing')} missing`,
  ]
    .filter(Boolean)
    .join(', ');
}

function leadOf(result: MatrixResult): string[] {
  const { name, status, stop_reason, cells, simulated, trials, gpu_seconds } = result;
  const isOpen =
    status !== 'running' && cells.some(({ state }) => state === 'pending' || state === 'missing');
  return [
    `${name}: ${status}${stop_reason ? ` (${stop_reason})` : ''}; ${tallyText(cells)}; ${timeSpan(gpu_seconds)} of GPU time in ${counted(trials.length, 'trial')}.`,
    isOpen && 'Running it again measures only what is missing.',
    simulated && 'Every figure is simulated.',
  ].filter((line) => line !== false);
}

function answerSections(result: MatrixResult): Section[] {
  const failed = result.cells.filter(({ reason }) => reason !== null);
  const causes = [...new Set(failed.map(({ row, trial, reason }) => JSON.stringify([row, trial, reason])))];
  const lines = causes.map((cause) => {
    const cells = failed.filter(({ row, trial, reason }) => JSON.stringify([row, trial, reason]) === cause);
    const { row, trial, reason } = cells[0]!;
    return `${row}, ${cells.map(({ column }) => column).join(', ')} (trial ${trial}): ${reason}`;
  });
  const own = result.kind === 'compare' ? compareSections(result) : sweepSections(result);
  return [...own, { title: 'Missing or not held', lines }];
}

function notesOf({ notes }: MatrixResult): Section {
  return { title: 'Notes', lines: notes };
}
