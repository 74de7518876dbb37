import type { MatrixPreview, RowPreview } from '../matrix/preview.js';
import { sum } from '../support/numbers.js';
import type { Section } from './markdown.js';
import { renderSections } from './matrix.js';
import { counted, timeSpan } from './text.js';

export function renderPreview({ kind, name, rows, replay_gpu_seconds, notes }: MatrixPreview): string {
  const [open, reused] = [
    sum(rows.map((row) => row.to_measure.length)),
    sum(rows.map((row) => row.reused.length)),
  ];
  const lead = [
    `${name}: ${counted(rows.length, kind === 'compare' ? 'candidate' : 'recipe')}, ${counted(open, 'measurement')} to make, up to ${timeSpan(replay_gpu_seconds)} of GPU time besides launches.`,
    ...(reused > 0 ? [`${reused} more would be reused, unless the engine's build has changed.`] : []),
  ];
  return renderSections(lead, [...rows.map(rowSection), { title: 'Notes', lines: notes }]);
}

function rowSection({
  name,
  gpus,
  command,
  to_measure,
  reused,
  edits,
  changes,
  illegal,
}: RowPreview): Section {
  const labelled = (label: string, lines: string[]): string[] =>
    lines.filter(Boolean).map((line) => `${label.padEnd(14)}${line}`);
  return {
    title: `${name} (${counted(gpus, 'GPU')})`,
    lines: [
      ...labelled('launch', command.split('\n')),
      ...labelled('measure', [to_measure.join(', ')]),
      ...labelled('reuse', [reused.join(', ')]),
      ...labelled('edit', edits),
      ...labelled('changed', changes),
      ...labelled('cannot start', illegal),
    ],
  };
}
