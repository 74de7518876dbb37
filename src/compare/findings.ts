import { counted, figure } from '../report/text.js';
import type { Comparison, Standing, Table } from './answer.js';
import { isWithinNoise, type Ratio } from './ratio.js';

type Ranking = Omit<Comparison, 'findings'>;
type RatioBetween = (row: string, other: string) => Ratio | null;

/** What the table says, in sentences: which candidate generalises, where it loses, and what was not measured. */
export function findingsOf(table: Table, ranking: Ranking, ratioBetween: RatioBetween): string[] {
  if (table.cells.some(({ state }) => state === 'pending')) return [];
  const best = ranking.candidates.find(({ name }) => name === ranking.best);
  return [
    ...(best ? [leadOf(best, ranking, ratioBetween), ...lossesOf(table, best)] : [noBest(ranking)]),
    ...ranking.candidates.flatMap((candidate) => [...gainOf(candidate, ranking), ...gapsOf(candidate)]),
    ...cautions(table),
  ];
}

export function ratioText({ ratio, interval: [low, high] }: Ratio): string {
  return `${ratio.toFixed(2)}x (likely ${low.toFixed(2)}x to ${high.toFixed(2)}x)`;
}

function noBest({ candidates }: Ranking): string {
  return candidates.some(({ scored }) => scored > 0)
    ? 'No candidate has a score on every window, so none is shown to generalise.'
    : 'No candidate has a score on any window.';
}

function leadOf(best: Standing, { candidates, winners }: Ranking, ratioBetween: RatioBetween): string {
  const others = candidates.filter((other) => other !== best);
  const close = others.filter(({ name }) => ratioBetween(best.name, name)?.within_noise);
  const unknown = others.filter(({ scored, missing }) => scored < best.scored && missing.length > 0);
  const record = `a mean of ${figure(best.mean_request_rate_per_gpu ?? 0)} req/s/GPU, and ${best.wins} of ${counted(winners.length, 'window')} won`;
  if (close.length > 0)
    return `${best.name} leads, with ${record}, but is within noise of ${namesOf(close)}.`;
  if (unknown.length > 0)
    return `${best.name} leads, with ${record}, but ${namesOf(unknown)} could not be measured in full.`;
  return `${best.name} generalises best, with ${record}.`;
}

function lossesOf({ columns, cells }: Table, best: Standing): string[] {
  const losses = columns.flatMap((window) => {
    const scores = cells.flatMap(({ row, column, figures }) =>
      column === window && figures ? [{ row, ...figures }] : [],
    );
    const [top] = scores.sort((a, b) => b.request_rate_per_gpu - a.request_rate_per_gpu);
    const own = scores.find(({ row }) => row === best.name);
    if (!top || !own || own.request_rate_per_gpu === top.request_rate_per_gpu) return [];
    const behind = Math.round(100 * (1 - own.request_rate_per_gpu / top.request_rate_per_gpu));
    return [`${window} (${behind}% below ${top.row}${isWithinNoise(top, own) ? ', within noise' : ''})`];
  });
  return losses.length > 0 ? [`${best.name} loses on ${losses.join('; ')}.`] : [];
}

function gainOf({ name, gain }: Standing, { baseline, winners }: Ranking): string[] {
  if (!gain) return [];
  const verdict = gain.within_noise ? 'is within noise of' : gain.ratio > 1 ? 'beats' : 'falls short of';
  const partly =
    gain.windows < winners.length ? `, on the ${counted(gain.windows, 'window')} that both have` : '';
  return [`${name} ${verdict} ${baseline}: ${ratioText(gain)}${partly}.`];
}

function gapsOf({ name, missing, infeasible }: Standing): string[] {
  return [
    infeasible.length > 0 &&
      `${name} holds the SLO at no load on ${infeasible.join(', ')}, which its mean leaves out.`,
    missing.length > 0 &&
      `${name} could not be measured on ${missing.join(', ')}, which its mean leaves out.`,
  ].filter((line) => line !== false);
}

function cautions({ cells }: Table): string[] {
  const scores = cells.flatMap(({ figures }) => figures ?? []);
  const capped = scores.filter(({ at_least }) => at_least).length;
  const rough = scores.filter((score) => score.rough).length;
  return [
    capped > 0 &&
      `In ${capped} of ${scores.length} scores the highest load tried passed, so they are lower bounds; raise search.sampling_u or search.max_probes.`,
    rough > 0 && `${rough} of ${scores.length} scores rest on few requests, and are rough.`,
  ].filter((line) => line !== false);
}

function namesOf(candidates: Standing[]): string {
  return candidates.map(({ name }) => name).join(' and ');
}
