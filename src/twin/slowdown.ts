import { clamp, sum } from '../support/numbers.js';
import { Posterior } from './linear.js';
import { type Coefficients, PRIOR } from './roofline.js';

/** The law's costs in two groups, which TPOT and TTFT can tell apart within a single launch. */
export const GROUPS = {
  step: ['weights', 'kv', 'overhead', 'sequence', 'communication'],
  token: ['compute', 'attention', 'link', 'eager'],
} as const satisfies Record<string, (keyof Coefficients)[]>;

export type Group = keyof typeof GROUPS;
export const GROUP_NAMES = ['step', 'token'] as const;

/** The logarithm of how much slower than the prior each group is. */
export type Slowdown = Record<Group, number>;

export function coefficientsAt(slowdown: Slowdown): Coefficients {
  const coefficients = { ...PRIOR };
  for (const group of GROUP_NAMES)
    for (const name of GROUPS[group]) coefficients[name] = Math.exp(slowdown[group]);
  return coefficients;
}

/** A measured latency, in logarithms as are its errors. */
export interface Measured {
  value: number;
  /** How far even the right law may miss it. */
  noise: number;
}

/** A measured latency near the best fit: it is `error` too high there, and grows by `slopes` with the slowdown. */
export interface Reading {
  error: number;
  slopes: Slowdown;
  noise: number;
}

export interface LaunchFit {
  slowdown: Slowdown;
  readings: Reading[];
}

/** A replay is not smooth in its speed, so slopes are taken over a wide step. */
const SLOPE_STEP = 0.06;
const LONGEST_MOVE = 0.7;
const SETTLED_MOVE = 0.015;
const MOST_ROUNDS = 8;
/** An error beyond this many times its noise counts as an outlier, and pulls no harder. */
const OUTLIER = 2;

/**
 * The slowdown at which `simulate` gives the latencies that one launch showed: damped Gauss-Newton steps from `start`,
 * from which the two groups are expected to part by about `spread`.
 */
export function fitLaunch(
  measured: Measured[],
  simulate: (slowdown: Slowdown) => number[],
  start: Slowdown,
  spread: number,
): LaunchFit {
  const errorsAt = (at: Slowdown): number[] => simulate(at).map((value, i) => value - measured[i]!.value);
  const cost = (at: Slowdown, errors: number[]): number =>
    sum(errors.map((error, i) => huber(error / measured[i]!.noise))) +
    sum(GROUP_NAMES.map((group) => ((at[group] - start[group]) / spread) ** 2));
  let [slowdown, errors] = [start, errorsAt(start)];
  let slopes: Slowdown[] = [];
  const readings = (): Reading[] =>
    errors.map((error, i) => {
      const { noise } = measured[i]!;
      return {
        error,
        slopes: slopes[i]!,
        noise: Math.max(noise, Math.sqrt((noise * Math.abs(error)) / OUTLIER)),
      };
    });

  for (let round = 0; round < MOST_ROUNDS; round++) {
    const [step, token] = GROUP_NAMES.map((group) =>
      errorsAt({ ...slowdown, [group]: slowdown[group] + SLOPE_STEP }),
    );
    const slope = (moved: number, error: number): number => Math.max(0, (moved - error) / SLOPE_STEP);
    slopes = errors.map((error, i) => ({ step: slope(step![i]!, error), token: slope(token![i]!, error) }));
    const move = bestMove(readings(), slowdown, start, spread);
    const size = Math.max(Math.abs(move.step), Math.abs(move.token));
    let taken = 0;
    for (let length = clamp(size, 0, LONGEST_MOVE); !taken && length >= SETTLED_MOVE; length /= 3) {
      const next = {
        step: slowdown.step + (move.step * length) / size,
        token: slowdown.token + (move.token * length) / size,
      };
      const nextErrors = errorsAt(next);
      if (cost(next, nextErrors) < cost(slowdown, errors))
        [slowdown, errors, taken] = [next, nextErrors, length];
    }
    if (taken < SLOPE_STEP) break;
  }
  return { slowdown, readings: readings() };
}

function bestMove(readings: Reading[], at: Slowdown, start: Slowdown, spread: number): Slowdown {
  const posterior = new Posterior(
    readings.map(({ error, slopes, noise }) => ({
      terms: GROUP_NAMES.map((group) => [group, slopes[group] / noise]),
      value: (sum(GROUP_NAMES.map((group) => slopes[group] * (at[group] - start[group]))) - error) / noise,
    })),
    () => spread,
  );
  return {
    step: start.step + posterior.mean('step') - at.step,
    token: start.token + posterior.mean('token') - at.token,
  };
}

function huber(error: number): number {
  return Math.abs(error) <= OUTLIER ? error * error : OUTLIER * (2 * Math.abs(error) - OUTLIER);
}
