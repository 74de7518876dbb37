import { type AnyResult, isMatrixResult, type MatrixResult } from '../matrix/result.js';
import { cellKey } from '../matrix/state.js';
import { scoreText } from './compare.js';
import { tallyText } from './matrix.js';
import { eventsOf, headline, liveText, renderProgress, type Snapshot, waitingText } from './progress.js';
import { pointText } from './sweep.js';
import { plain, table } from './text.js';

/** A study, a comparison or a sweep at one moment. */
export type AnySnapshot = Omit<Snapshot, 'result'> & { result: AnyResult | null };

export interface Narration {
  headline: string;
  /** The live view. */
  lines(maxLines?: number): string[];
  /** Everything that has happened so far. `key` tells an event that was already shown. */
  events(): { key: string; lines: string[] }[];
}

export function narrate(snapshot: AnySnapshot): Narration {
  const { name, result } = snapshot;
  if (!result || !isMatrixResult(result)) {
    const study = { ...snapshot, result };
    return {
      headline: headline(study),
      lines: (most) => renderProgress(study, most),
      events: () => eventsOf(study),
    };
  }
  const top = `${name}${label(result)}: ${result.status}, ${tallyText(result.cells)}`;
  return {
    headline: top,
    lines: (most) => [plain(top), ...liveLines(result, snapshot)].slice(0, most),
    events: () => matrixEvents(result),
  };
}

function liveLines({ trials }: MatrixResult, { waitingFor, live }: AnySnapshot): string[] {
  const running = trials.filter(({ outcome }) => outcome === null);
  const rows = running.map(({ id, gpus, row, phase }) => {
    const detail = live[id];
    return [String(id), String(gpus), row, [phase, detail && liveText(detail)].filter(Boolean).join('; ')];
  });
  return [
    ...(waitingFor ? [plain(waitingText(waitingFor))] : []),
    ...(rows.length > 0 ? table([['#', 'GPUs', 'config', 'state'], ...rows]) : []),
  ];
}

function matrixEvents(result: MatrixResult): ReturnType<Narration['events']> {
  const { kind, notes, cells } = result;
  const own = result.trials.filter(({ started_at }) => started_at >= result.started_at);
  const settled = cells.filter(({ state, reused }) => state !== 'pending' && !reused);
  return [
    ...notes.map((note) => ({ key: note, lines: [`note: ${note}`] })),
    ...own.flatMap(({ id, row, failure }) => [
      { key: `${id} start`, lines: [`trial ${id}: ${row}`] },
      ...(failure
        ? [
            {
              key: `${id} end`,
              lines: [
                `trial ${id} ended: ${failure.message}`,
                ...failure.log_lines.map((line) => `  | ${line}`),
              ],
            },
          ]
        : []),
    ]),
    ...settled.map((cell) => {
      const text =
        kind === 'sweep' ? pointText(cell) : `${scoreText(cell)}${cell.figures ? ' req/s/GPU' : ''}`;
      return { key: cellKey(cell), lines: [`${cell.row}, ${cell.column}: ${text}${label(result)}`] };
    }),
  ];
}

function label({ simulated }: MatrixResult): string {
  return simulated ? ' (simulated)' : '';
}
