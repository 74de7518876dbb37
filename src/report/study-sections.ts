import type { StudyResult } from '../study/result.js';
import type { WindowFacts } from '../study/study.js';
import type { Section } from './markdown.js';
import { renderResult } from './terminal.js';
import { figure } from './text.js';
import { knobName, valueText } from './trial-text.js';
import { type Verdict, verdictOf } from './verdict.js';

/** A study's answer in the terminal summary's own words, so that the files and the terminal cannot disagree. */
export function studyAnswer(result: StudyResult): Verdict & { sections: Section[] } {
  const { word } = verdictOf(result);
  const parts = partsOf(renderResult(result));
  const linesOf = (title: string): string[] => parts.get(title) ?? [];
  const changes = result.changes.map(({ knob, from, to }) => [
    knobName(knob),
    valueText(from),
    valueText(to),
  ]);
  return {
    word,
    lines: linesOf(word).filter(Boolean),
    sections: [
      { title: 'What changed', table: [['setting', 'baseline', 'best'], ...changes] },
      {
        title: result.simulated ? 'Scores (simulated)' : 'Scores',
        table: tableIn(linesOf('Scores')),
        lines: linesOf('SLO').map((line) => `SLO: ${line}`),
      },
      { title: 'Why', lines: sentences(linesOf('Why')) },
      { title: 'Still in doubt', lines: linesOf('Doubts') },
      {
        title: 'Notes',
        lines: [...linesOf('Stopped').map((line) => `Stopped: ${line}`), ...linesOf('Notes')],
      },
    ],
  };
}

export function windowSection({ study, held_out: gains = [] }: StudyResult): Section {
  const row = (use: string, window: WindowFacts): string[] => {
    const gain = gains.find((one) => one.window.start_s === window.start_s);
    return [
      use,
      ...[window.start_s, window.duration_s].map((seconds) => `${figure(seconds)} s`),
      ...[window.requests, window.mean_input_tokens, window.mean_output_tokens].map(figure),
      ...(gains.length > 0 ? [gain ? `${gain.ratio.toFixed(2)}x` : '-'] : []),
    ];
  };
  const head = ['window', 'start', 'length', 'requests', 'mean tokens in', 'mean tokens out'];
  return {
    title: 'Windows',
    table: [
      gains.length > 0 ? [...head, 'gain over the baseline'] : head,
      ...study.trace.windows.map((window) => row('tuned on', window)),
      ...(study.trace.held_out ?? []).map((window) => row('held out', window)),
    ],
  };
}

/** The summary has its titles in a margin, as wide as that of its first line. */
function partsOf(summary: string): Map<string, string[]> {
  const margin = /^\S+ +/.exec(summary)?.[0].length;
  const parts = new Map<string, string[]>();
  let lines: string[] = [];
  for (const line of summary.split('\n').filter(Boolean)) {
    const title = line.slice(0, margin).trim();
    if (title) parts.set(title, (lines = []));
    lines.push(line.slice(margin));
  }
  return parts;
}

function tableIn(lines: string[]): string[][] {
  const rows = lines.map((line) => line.split(/ {2,}/));
  const columns = Math.max(0, ...rows.map((row) => row.length));
  return rows.map((row) => Array.from({ length: columns }, (_, column) => row[column] ?? ''));
}

/** Joins indented evidence to the line that it supports. */
function sentences(lines: string[]): string[] {
  const joined = lines
    .join('\n')
    .replace(/:\n +/g, ': ')
    .replace(/\.?\n +/g, '; ');
  return joined.split('\n').filter(Boolean);
}
