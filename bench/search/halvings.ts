import { paceOf } from '../../src/search/next-probe.js';
import type { Probe, ProbePlan } from '../../src/study/probe.js';
import type { WindowBounds } from '../../src/study/study.js';

export const HALVINGS = 6;

export interface Bisection {
  window: WindowBounds;
  seed: number;
  /** Of `sampling_u`. */
  range: [number, number];
  rounds?: number;
}

/**
 * The usual load search: the midpoint first, six times, abandoning hopeless probes. Gives the probe that follows
 * these, or null after the last. The score is that of the highest pass.
 */
export function nextHalving(
  { window, seed, range, rounds = HALVINGS }: Bisection,
  probes: Probe[],
): ProbePlan | null {
  if (probes.length >= rounds) return null;
  const pass = probes.findLast((probe) => probe.verdict === 'pass');
  const fail = probes.findLast((probe) => probe.verdict !== 'pass');
  const sampling_u = ((pass?.sampling_u ?? range[0]) + (fail?.sampling_u ?? range[1])) / 2;
  return {
    measurement: 0,
    window,
    seed,
    sampling_u,
    early_stop: 'hopeless',
    pace: pass ? paceOf(pass) : null,
  };
}
