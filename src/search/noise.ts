import type { Study } from '../study/study.js';
import { significant } from '../support/numbers.js';
import { basisOf } from './score.js';
import type { Scored } from './standings.js';

// How far a score may be from what the config sustains. Widths are natural logarithms of ratios.

/** The load at which a sample of n requests starts to fail varies by about this over the root of n... */
const SAMPLE_NOISE = 1.5;
/** ...and two launches of one config differ by about this, however many requests they serve. */
const LAUNCH_NOISE = 0.03;

/** Where the trial's score per GPU is likely to lie: its bracket, widened by the noise. */
export function scoreInterval(study: Study, trial: Scored): [number, number] {
  const score = trial.score.request_rate_per_gpu;
  return widen(score, noise(trial), noise(trial) + bracketWidth(study, trial));
}

/** Where the ratio of two scores is likely to lie. Their errors are taken to be independent. */
export function gainInterval(study: Study, best: Scored, baseline: Scored): [number, number] {
  const ratio = best.score.request_rate_per_gpu / baseline.score.request_rate_per_gpu;
  const width = (low: Scored): number => Math.hypot(noise(best), noise(baseline), bracketWidth(study, low));
  return widen(ratio, width(baseline), width(best));
}

/** From the highest pass to the lowest fail above it. Zero if nothing above it failed. */
export function bracketWidth(study: Study, trial: Scored): number {
  const basis = basisOf(study, trial);
  return basis?.fail ? Math.max(0, Math.log(basis.fail.request_rate / basis.probe.request_rate)) : 0;
}

export function noise({ score }: Scored): number {
  return Math.hypot(SAMPLE_NOISE / Math.sqrt(score.requests), LAUNCH_NOISE);
}

function widen(value: number, down: number, up: number): [number, number] {
  return [significant(value * Math.exp(-down)), significant(value * Math.exp(up))];
}
