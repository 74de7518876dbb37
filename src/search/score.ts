import { hasLimits } from '../slo/limits.js';
import type { Probe } from '../study/probe.js';
import type { Score, Trial } from '../study/trial.js';
import { mean, significant, sum } from '../support/numbers.js';
import { bracketOf, loadOf } from './bracket.js';
import type { ProbeContext } from './load-range.js';

/** Below this many requests, another sample of the same traffic can move a score by a tenth or more. */
export const ROUGH_REQUESTS = 300;
/** A bracket wider than this ratio was left open for lack of probes. */
export const WIDE_BRACKET = 1.4;

type Probed = Pick<Trial, 'measurements' | 'probes' | 'gpus'>;
type Context = Pick<ProbeContext, 'spec'>;

/** The probe behind a trial's score on one window. */
export interface Basis {
  probe: Probe;
  /** The lowest load above it that failed. */
  fail: Probe | undefined;
  /** Of all the samples that were measured. */
  requests: number;
}

/** The score of the highest passing probe; over several tuning windows, the geometric mean. Null if one has none. */
export function scoreOf(context: Context, trial: Probed): Score | null {
  return scoreFrom(trial, basesOf(context, trial));
}

/** The score of one of the trial's measurements, by its index. Null if no load passed there. */
export function measurementScore(context: Context, trial: Probed, measurement: number): Score | null {
  const basis = medianOf(context, trial, [measurement]);
  return scoreFrom(trial, basis ? [basis] : []);
}

/** One for each window that the score counts; none if any of them never passed. */
export function basesOf(context: Context, trial: Probed): Basis[] {
  const bases = scoredWindows(trial).map((samples) => medianOf(context, trial, samples));
  return bases.every((basis) => basis !== null) ? bases : [];
}

/** For each window that the score counts, the indexes of its samples. */
export function scoredWindows({ measurements }: Pick<Trial, 'measurements'>): number[][] {
  const windows = new Map<string, number[]>();
  for (const [index, { window, use }] of measurements.entries()) {
    const key = `${window.start_s} ${window.duration_s}`;
    if (index === 0 || use === 'tuning' || windows.has(key))
      windows.set(key, [...(windows.get(key) ?? []), index]);
  }
  return [...windows.values()];
}

export function geometricMean(values: number[]): number {
  return values.length === 1 ? values[0]! : Math.exp(mean(values.map(Math.log)));
}

/** The lowest fail over the highest pass; 1 if nothing above the pass failed. */
export function bracketRatio({ probe, fail }: Basis): number {
  if (!fail) return 1;
  // Between neighbouring concurrencies there is no load left to try.
  return probe.concurrency
    ? (loadOf(fail) - 1) / probe.concurrency
    : Math.max(1, fail.request_rate / probe.request_rate);
}

function scoreFrom(trial: Probed, bases: Basis[]): Score | null {
  if (bases.length === 0) return null;
  const rate = geometricMean(bases.map(({ probe }) => probe.request_rate));
  const requests = sum(bases.map((basis) => basis.requests));
  return {
    request_rate: significant(rate, 6),
    request_rate_per_gpu: significant(rate / trial.gpus, 6),
    pass_rate: significant(Math.min(...bases.map(({ probe }) => probe.pass_rate))),
    requests,
    at_least: bases.some(
      ({ probe, fail }) => !fail && trial.measurements[probe.measurement]?.goal.kind !== 'fixed',
    ),
    rough: requests < ROUGH_REQUESTS || geometricMean(bases.map(bracketRatio)) > WIDE_BRACKET,
  };
}

/** Of several samples of one window, the median one counts; one that never passed ranks lowest. */
function medianOf({ spec }: Context, trial: Probed, indexes: number[]): Basis | null {
  const samples = indexes.map((index) => {
    const { pass, fail, judged } = bracketOf(trial, index);
    // With no limit to meet, a fixed load is a plain measurement of whatever was served.
    const isPlain = trial.measurements[index]?.goal.kind === 'fixed' && !hasLimits(spec.slo);
    return isPlain ? { probe: judged.find((probe) => probe.passed > 0) } : { probe: pass, fail };
  });
  samples.sort((a, b) => (a.probe?.request_rate ?? 0) - (b.probe?.request_rate ?? 0));
  const median = samples[Math.floor((samples.length - 1) / 2)];
  if (!median?.probe) return null;
  const requests = sum(samples.map(({ probe }) => probe?.requests ?? 0));
  return { probe: median.probe, fail: median.fail, requests };
}
