import type { MatrixState, Row } from '../matrix/state.js';
import { changesBetween } from '../study/config.js';
import type { Section } from './markdown.js';
import { figure } from './text.js';
import { knobName, valueText } from './trial-text.js';

/** What was measured, on what, and by which rule. */
export function setupSections({ kind, rows, windows, slo, replay, started_at }: MatrixState): Section[] {
  const settings = (values: object): string =>
    Object.entries(values)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name} ${JSON.stringify(value)}`)
      .join(', ');
  const engineOf = ({ engine }: Row): string => [engine.kind, engine.version].filter(Boolean).join(' ');
  const first = rows[0]!;
  return [
    {
      title: 'Set-up',
      table: [
        [
          kind === 'compare' ? 'candidate' : 'recipe',
          'model',
          'engine',
          'GPUs',
          `differs from ${first.name} in`,
        ],
        ...rows.map((row) => [
          row.best_of ? `${row.name} (best of ${row.best_of})` : row.name,
          row.model,
          engineOf(row),
          `${row.gpus} x ${row.gpu_kind}`,
          changesBetween(first.config, row.config)
            .map(({ knob, to }) => `${knobName(knob)}=${valueText(to)}`)
            .join(' '),
        ]),
      ],
      lines: [`SLO: ${settings(slo)}`, `Replay: ${settings(replay)}`, `Started: ${started_at}`],
    },
    {
      title: 'Traffic',
      table: [
        ['window', 'trace', 'start', 'length', 'requests', 'mean tokens in', 'mean tokens out'],
        ...windows.map((window) => [
          window.name ?? 'all points',
          window.path || 'synthetic',
          ...[window.start_s, window.duration_s].map((seconds) => `${figure(seconds)} s`),
          ...[window.requests, window.mean_input_tokens, window.mean_output_tokens].map(figure),
        ]),
      ],
    },
  ];
}
