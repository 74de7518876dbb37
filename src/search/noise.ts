import type { Study } from '../study/study.js';
import { clamp, significant } from '../support/numbers.js';
import { headroom } from './aim.js';
import { loadOf } from './bracket.js';
import { type Basis, basesOf, bracketRatio, geometricMean } from './score.js';
import type { Scored } from './standings.js';

// How far a score may be from what the config sustains, about nine times in ten.
// Widths are natural logarithms of ratios.

/** The load at which a sample of n requests starts to fail varies by about this over the root of n... */
const SAMPLE_NOISE = 4;
/** ...and two launches of one config differ by about this, however many requests they serve. */
const LAUNCH_NOISE = 0.09;
/** A sample that the twin chose as typical keeps this share of that noise, and this much of the twin's scatter. */
const TYPICAL_SAMPLE = { ofCount: 0.3, ofScatter: 1 };
/** The requests that are hard for one config are often those that are hard for another. */
const SHARED_LUCK = 0.5;
/** A short probe flatters some configs more than others, so a ratio errs by this much more than those parts explain. */
const RATIO_EXCESS = 1.25;

/** Where the trial's score per GPU is likely to lie: its bracket, widened by the noise. */
export function scoreInterval(study: Study, trial: Scored): [number, number] {
  const noise = Math.hypot(sampleNoise(trial), launchNoise(trial));
  // A coarse search stops close under the limit. Any other open end is unknown, and the score only a lower bound.
  const goal = trial.measurements[0]?.goal;
  const above = goal?.kind !== 'fixed' && goal?.coarse ? roomAbove(study, trial) : bracketWidth(study, trial);
  return widen(trial.score.request_rate_per_gpu, noise, noise + above);
}

/** Where the ratio of two scores is likely to lie. */
export function gainInterval(study: Study, best: Scored, baseline: Scored): [number, number] {
  const ratio = best.score.request_rate_per_gpu / baseline.score.request_rate_per_gpu;
  const [above, below] = [roomAbove(study, best), roomAbove(study, baseline)];
  // Two passes at the spec's highest load are no limits, and nothing flatters them.
  const excess = above + below > 0 ? RATIO_EXCESS : 1;
  // Each limit lies anywhere in its bracket, most likely in the middle.
  const noise = Math.hypot(excess * ratioNoise(best, baseline), above / 2, below / 2);
  const shift = (above - below) / 2;
  return widen(ratio, noise - shift, noise + shift);
}

/** Whether the trial has a fair chance of being as good as the incumbent. */
export function isClose(study: Study, trial: Scored, incumbent: Scored): boolean {
  const gap = Math.log(incumbent.score.request_rate_per_gpu / trial.score.request_rate_per_gpu);
  return gap <= Math.hypot(ratioNoise(trial, incumbent) / 2, bracketWidth(study, trial) / 2);
}

/** From the highest pass to the lowest fail above it. Zero if nothing above it failed. */
export function bracketWidth(study: Study, trial: Scored): number {
  return widthBy(study, trial, bracketRatio);
}

/** The same, but a search that ended on a pass, short of the spec's highest load, leaves that pass's headroom. */
function roomAbove(study: Study, trial: Scored): number {
  const { concurrency, sampling_u } = study.spec.search;
  const top = (concurrency ?? sampling_u)?.[1] ?? Infinity;
  return widthBy(study, trial, (basis) => {
    const { probe, fail } = basis;
    if (fail || !trial.score.at_least) return bracketRatio(basis);
    return clamp(top / loadOf(probe), 1, headroom(probe, study.spec.slo));
  });
}

function widthBy(study: Study, trial: Scored, ratioOf: (basis: Basis) => number): number {
  const bases = (trial.launches ?? [trial]).flatMap((launch) => basesOf(study, launch));
  return bases.length > 0 ? Math.log(geometricMean(bases.map(ratioOf))) : 0;
}

/** With one seed the larger sample holds the smaller, so part of their luck cancels. */
function ratioNoise(a: Scored, b: Scored): number {
  const [x, y] = [sampleNoise(a), sampleNoise(b)];
  const isSameSample = a.measurements[0]?.seed === b.measurements[0]?.seed;
  const covariance = isSameSample ? SHARED_LUCK * Math.min(x, y) ** 2 : 0;
  return Math.sqrt(x ** 2 + y ** 2 - 2 * covariance + launchNoise(a) ** 2 + launchNoise(b) ** 2);
}

function launchNoise({ launches }: Scored): number {
  return LAUNCH_NOISE / Math.sqrt(launches?.length ?? 1);
}

function sampleNoise({ score, predicted, launches }: Scored): number {
  const byCount = SAMPLE_NOISE / Math.sqrt(score.requests);
  if (predicted?.scatter === undefined) return byCount;
  const scatter = predicted.scatter / Math.sqrt(launches?.length ?? 1);
  return Math.hypot(TYPICAL_SAMPLE.ofCount * byCount, TYPICAL_SAMPLE.ofScatter * scatter);
}

function widen(value: number, down: number, up: number): [number, number] {
  return [significant(value * Math.exp(-down)), significant(value * Math.exp(up))];
}
