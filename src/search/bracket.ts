import type { Probe } from '../study/probe.js';
import type { Trial } from '../study/trial.js';
import { clamp, maxBy, minBy } from '../support/numbers.js';

/** What the probes of one measurement say about its highest passing load. */
export interface Bracket {
  /** The highest load that passed over its whole window. */
  pass: Probe | undefined;
  /** The lowest load above that which failed. A fail below a pass is the sample's noise. */
  fail: Probe | undefined;
  /** Passes and fails, in the order they ran. */
  judged: Probe[];
  voids: Probe[];
}

export function bracketOf(trial: Pick<Trial, 'probes'>, measurement: number): Bracket {
  const probes = trial.probes.filter((probe) => probe.measurement === measurement);
  const passes = probes.filter((probe) => probe.verdict === 'pass' && probe.ended === 'complete');
  const pass = maxBy(passes, loadOf);
  const above = probes.filter(
    (probe) => probe.verdict === 'fail' && loadOf(probe) > (pass ? loadOf(pass) : 0),
  );
  return {
    pass,
    fail: minBy(above, loadOf),
    judged: probes.filter((probe) => probe.verdict !== 'void'),
    voids: probes.filter((probe) => probe.verdict === 'void'),
  };
}

export function loadOf(probe: Probe): number {
  return probe.concurrency ?? probe.sampling_u;
}

/** The ratio of loads that is not worth splitting: a finer bracket would only resolve the sample's noise. */
export function resolution(probe: Probe): number {
  return 1 + clamp(1 / Math.sqrt(probe.requests), 0.05, 0.2);
}
