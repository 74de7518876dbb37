import type { Figures } from '../matrix/state.js';
import { mean, significant, sum } from '../support/numbers.js';

// Intervals hold about nine times in ten, like a score's. Widths are natural logarithms of ratios.

/** Student's t at 95%, from one degree of freedom up to the most windows that a comparison has. */
const T_95 = [
  6.314, 2.92, 2.353, 2.132, 2.015, 1.943, 1.895, 1.86, 1.833, 1.812, 1.796, 1.782, 1.771, 1.761, 1.753,
];

export type Rate = Pick<Figures, 'request_rate_per_gpu' | 'interval'>;

export interface Ratio {
  /** The ratio of the two means, over the windows where both have a score. */
  ratio: number;
  /** Where it is likely to lie on other windows like these. */
  interval: [number, number];
  within_noise: boolean;
  windows: number;
}

/** Whether the lower rate could as well be the higher. */
export function isWithinNoise(higher: Rate, lower: Rate): boolean {
  const gap = Math.log(higher.request_rate_per_gpu / lower.request_rate_per_gpu);
  return gap <= Math.hypot(widths([higher]).down, widths([lower]).up);
}

/** Each pair is one window. Null with none. */
export function ratioOf(pairs: [own: Rate, other: Rate][]): Ratio | null {
  if (pairs.length === 0) return null;
  const [own, other] = [pairs.map(([rate]) => rate), pairs.map(([, rate]) => rate)];
  const ratio = meanRate(own) / meanRate(other);
  // The scatter between windows includes the noise within each, but a few windows may agree by chance.
  const scatter = scatterOf(pairs, ratio) / meanRate(own);
  const down = Math.max(scatter, Math.hypot(widths(own).down, widths(other).up));
  const up = Math.max(scatter, Math.hypot(widths(own).up, widths(other).down));
  const [low, high] = [ratio * Math.exp(-down), ratio * Math.exp(up)];
  return {
    ratio: significant(ratio, 6),
    interval: [significant(low), significant(high)],
    within_noise: low <= 1 && 1 <= high,
    windows: pairs.length,
  };
}

export function meanRate(rates: Rate[]): number {
  return mean(rates.map((rate) => rate.request_rate_per_gpu));
}

/** Half the t interval of what the ratio leaves unexplained in each window. */
function scatterOf(pairs: [Rate, Rate][], ratio: number): number {
  const count = pairs.length;
  if (count < 2) return 0;
  const squares = pairs.map(([a, b]) => (a.request_rate_per_gpu - ratio * b.request_rate_per_gpu) ** 2);
  return T_95[Math.min(count - 1, T_95.length) - 1]! * Math.sqrt(sum(squares) / (count - 1) / count);
}

/** How far the mean of independent rates may be off, downwards and upwards. */
function widths(rates: Rate[]): { down: number; up: number } {
  const total = meanRate(rates) * rates.length;
  const width = (end: 0 | 1): number =>
    Math.hypot(
      ...rates.map(
        ({ request_rate_per_gpu: rate, interval }) => rate * Math.log((interval?.[end] ?? rate) / rate),
      ),
    ) / total;
  return { down: width(0), up: width(1) };
}
