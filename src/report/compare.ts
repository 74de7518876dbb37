import type { Standing, WindowWinner } from '../compare/answer.js';
import { ratioText } from '../compare/findings.js';
import type { CompareResult } from '../matrix/result.js';
import type { Cell } from '../matrix/state.js';
import type { Section } from './markdown.js';
import { figure } from './text.js';

export function compareSections({ findings, candidates, winners, cells, columns }: CompareResult): Section[] {
  const scores = (window: string): string[] =>
    candidates.map(({ name }) =>
      scoreText(cells.find(({ row, column }) => row === name && column === window)!),
    );
  return [
    { title: 'Findings', lines: findings },
    {
      title: 'Candidates',
      table: [
        ['candidate', 'GPUs', 'wins', 'mean req/s/GPU', 'windows scored', 'ratio to the baseline'],
        ...candidates.map((candidate, index) => standingRow(candidate, index === 0, columns.length)),
      ],
    },
    {
      title: 'Requests a second per GPU, by window',
      table: [
        ['window', ...candidates.map(({ name }) => name), 'winner'],
        ...winners.map((winner) => [winner.window, ...scores(winner.window), winnerText(winner)]),
      ],
    },
  ];
}

export function scoreText({ state, figures }: Cell): string {
  if (!figures) return state === 'infeasible' ? 'SLO not held' : state;
  return `${figures.at_least ? 'at least ' : ''}${figure(figures.request_rate_per_gpu)}`;
}

function standingRow(standing: Standing, isBaseline: boolean, windows: number): string[] {
  const { name, gpus, wins, clear_wins, mean_request_rate_per_gpu: mean, scored, gain } = standing;
  const ratio = gain ? `${ratioText(gain)}${gain.within_noise ? ', within noise' : ''}` : '-';
  return [
    name,
    String(gpus),
    wins > clear_wins ? `${wins} (${wins - clear_wins} within noise)` : String(wins),
    mean === null ? '-' : figure(mean),
    `${scored} of ${windows}`,
    isBaseline ? 'baseline' : ratio,
  ];
}

function winnerText({ winner, tied }: WindowWinner): string {
  if (!winner) return tied.length > 0 ? `tie: ${tied.join(', ')}` : '-';
  const others = tied.filter((name) => name !== winner);
  return others.length > 0 ? `${winner}, within noise of ${others.join(', ')}` : winner;
}
