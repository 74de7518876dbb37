import type { Slo } from '../spec/schema.js';
import type { Tally } from '../study/probe.js';
import { fallsBehind } from './keeping-up.js';
import { allowedMisses } from './limits.js';

const Z_95 = 1.959964;
const SIGNIFICANCE = 0.05;

/** The 95% Wilson interval of a share. */
export function wilsonInterval(successes: number, n: number): [number, number] {
  if (n === 0) return [0, 1];
  const z2 = Z_95 ** 2;
  const centre = (successes + z2 / 2) / (n + z2);
  const half = (Z_95 * Math.sqrt((successes * (n - successes)) / n + z2 / 4)) / (n + z2);
  return [successes === 0 ? 0 : centre - half, successes === n ? 1 : centre + half];
}

/** P[X >= k] for X ~ Binomial(n, p). */
export function binomialTail(k: number, n: number, p: number): number {
  if (k <= 0) return 1;
  if (k > n || p <= 0) return 0;
  if (p >= 1) return 1;
  // In logarithms, as (1 - p)^n underflows for a large probe.
  const logOdds = Math.log(p / (1 - p));
  let logTerm = n * Math.log1p(-p);
  let tail = 0;
  for (let i = 1; i <= n; i++) {
    logTerm += Math.log((n - i + 1) / i) + logOdds;
    if (i >= k) tail += Math.exp(logTerm);
  }
  return Math.min(1, tail);
}

/** The fewest misses among this many requests that are significantly above the allowance. May exceed `requests`. */
export function clearFailMisses(slo: Slo, requests: number): number {
  let low = allowedMisses(slo, requests) + 1;
  let high = requests + 1;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (binomialTail(middle, requests, 1 - slo.pass_rate) <= SIGNIFICANCE) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * Whether a probe failed by more than the luck of its sample. Misses count against the whole window's requests,
 * also for a probe that stopped early, so that one burst at its start does not condemn a config.
 */
export function isClearFail(tally: Tally, slo: Slo): boolean {
  if (tally.ended === 'engine_died') return false;
  if (fallsBehind(tally, slo) && !tally.excused.behind) return true;
  return tally.missed - tally.excused.misses >= clearFailMisses(slo, tally.requests);
}
