import { clamp } from '../support/numbers.js';

/** Loads are tried on a fixed ladder, so that configs share their planned workloads and often their replays. */
const RUNGS_PER_DOUBLING = 8;
/** Past its limit a latency may be of any size, and says no more about where the limit was crossed. */
const MOST_STRAIN = 3;

export interface Crossing<Outcome> {
  /** 0 if even the lowest load fails. */
  samplingU: number;
  /** At the lowest load that failed, or at the top of the range. */
  outcome: Outcome;
}

/** The load at which `strain` passes 1, between two neighbouring rungs. */
export function maxLoad<Outcome extends { strain: number }>(
  outcomeAt: (samplingU: number) => Outcome,
  guess: number,
  range: { bottom: number; top: number },
): Crossing<Outcome> {
  const rungOf = (load: number): number => Math.log2(load) * RUNGS_PER_DOUBLING;
  const loadAt = (rung: number): number => clamp(2 ** (rung / RUNGS_PER_DOUBLING), range.bottom, range.top);
  const [lowest, highest] = [Math.floor(rungOf(range.bottom)), Math.ceil(rungOf(range.top))];
  let pass: { rung: number; outcome: Outcome } | undefined;
  let fail: typeof pass;
  let rung = clamp(Math.round(rungOf(guess)), lowest, highest);
  for (let stride = 1; ; stride *= 2) {
    const outcome = outcomeAt(loadAt(rung));
    if (outcome.strain <= 1) pass = { rung, outcome };
    else fail = { rung, outcome };
    if (pass?.rung === highest) return { samplingU: range.top, outcome };
    if (fail?.rung === lowest) return { samplingU: 0, outcome };
    if (pass && fail && fail.rung - pass.rung === 1) break;
    if (pass && fail) rung = Math.floor((pass.rung + fail.rung) / 2);
    else rung = clamp(rung + (pass ? stride : -stride), lowest, highest);
  }
  const [spare, excess] = [pass, fail].map(({ outcome }) =>
    Math.abs(Math.log(clamp(outcome.strain, 1 / MOST_STRAIN, MOST_STRAIN))),
  ) as [number, number];
  const [low, high] = [loadAt(pass.rung), loadAt(fail.rung)];
  return { samplingU: low * (high / low) ** (spare / (spare + excess)), outcome: fail.outcome };
}
