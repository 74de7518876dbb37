import { hasLimits } from '../slo/limits.js';
import type { Probe } from '../study/probe.js';
import type { Score, Trial } from '../study/trial.js';
import { significant, sum } from '../support/numbers.js';
import { bracketOf } from './bracket.js';
import type { ProbeContext } from './load-range.js';

/** Below this many requests, another sample of the same traffic can move a score by a tenth or more. */
export const ROUGH_REQUESTS = 300;

type Probed = Pick<Trial, 'measurements' | 'probes' | 'gpus'>;

/** The probe behind a trial's score. */
export interface Basis {
  probe: Probe;
  /** The lowest load above it that failed. */
  fail: Probe | undefined;
  /** Of all the samples that were measured. */
  requests: number;
}

/** The score of the highest passing probe. Null if none passed. */
export function scoreOf(context: ProbeContext, trial: Probed): Score | null {
  const basis = basisOf(context, trial);
  if (!basis) return null;
  const { probe, fail, requests } = basis;
  return {
    request_rate: significant(probe.request_rate, 6),
    request_rate_per_gpu: significant(probe.request_rate / trial.gpus, 6),
    pass_rate: significant(probe.pass_rate),
    requests,
    at_least: !fail && trial.measurements[probe.measurement]?.goal.kind !== 'fixed',
    rough: requests < ROUGH_REQUESTS,
  };
}

/** Of several samples of the trial's first window, the median one counts; one that never passed ranks lowest. */
export function basisOf({ spec }: Pick<ProbeContext, 'spec'>, trial: Probed): Basis | null {
  const samples = trial.measurements.flatMap(({ window, goal }, index) => {
    if (window.start_s !== trial.measurements[0]?.window.start_s) return [];
    const { pass, fail, judged } = bracketOf(trial, index);
    // With no limit to meet, a fixed load is a plain measurement of whatever was served.
    const isPlain = goal.kind === 'fixed' && !hasLimits(spec.slo);
    return [isPlain ? { probe: judged.find((probe) => probe.passed > 0) } : { probe: pass, fail }];
  });
  samples.sort((a, b) => (a.probe?.request_rate ?? 0) - (b.probe?.request_rate ?? 0));
  const median = samples[Math.floor((samples.length - 1) / 2)];
  if (!median?.probe) return null;
  const requests = sum(samples.map(({ probe }) => probe?.requests ?? 0));
  return { probe: median.probe, fail: median.fail, requests };
}
