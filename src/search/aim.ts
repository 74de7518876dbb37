import { MAX_BACKLOG_SHARE, MAX_BEHIND_SHARE, mustKeepUp } from '../slo/keeping-up.js';
import type { Slo } from '../spec/schema.js';
import type { Probe } from '../study/probe.js';
import { clamp } from '../support/numbers.js';
import { type Bracket, loadOf, resolution } from './bracket.js';

// Where the highest passing load is likely to be, from how near probes came to their limits.

const LONGEST_FIRST_STEP = 4;
const LONGEST_STEP = 16;

/** Above every pass so far. It errs high, as a fail stops early and a pass costs a whole window. */
export function aimAbove(pass: Probe, judged: Probe[], slo: Slo): number {
  const passes = judged.filter((probe) => probe.verdict === 'pass');
  const previous = passes.findLast((probe) => loadOf(probe) < loadOf(pass));
  const step = previous ? extrapolate(previous, pass, slo) : headroom(pass, slo);
  // A latency that sits flat just under its limit must not stall the climb.
  return loadOf(pass) * clamp(step, shortStep(pass, passes.length), LONGEST_STEP);
}

/** The factor of the nth step in one direction, where the answer is thought to be near: it doubles each time. */
export function shortStep(from: Probe, nth: number): number {
  return resolution(from) ** (2 ** (nth - 1));
}

/** Below every fail so far, and further with each one. */
export function aimBelow(fail: Probe, judged: Probe[], slo: Slo): number {
  const step = Math.min(headroom(fail, slo), 1 / resolution(fail)) ** judged.length;
  return loadOf(fail) * Math.max(step, 1 / LONGEST_STEP);
}

/** Inside the bracket, nearer the end that came closer to the limits. */
export function aimBetween(pass: Probe, fail: Probe, judged: Probe[], slo: Slo): number {
  const width = Math.log(loadOf(fail) / loadOf(pass));
  const [spare, excess] = [Math.log(headroom(pass, slo)), -Math.log(headroom(fail, slo))];
  // Two like verdicts in a row show a cliff, which the distance to the limits does not foretell.
  const misled = judged.at(-1)?.verdict === judged.at(-2)?.verdict;
  const share = misled ? 0.5 : clamp(spare / (spare + excess), 0.25, 0.6);
  // A probe within the resolution of either end would not close the bracket any better.
  const margin = Math.min(Math.log(resolution(pass)), width / 2);
  return loadOf(pass) * Math.exp(clamp(share * width, margin, width - margin));
}

/** The request rate at which the bracket's config is likely to reach its limits. Null with no verdict yet. */
export function likelyLimit({ pass, fail }: Pick<Bracket, 'pass' | 'fail'>, slo: Slo): number | null {
  const reach = (probe: Probe): number => probe.request_rate * headroom(probe, slo);
  if (!pass || !fail) return pass || fail ? reach((pass ?? fail)!) : null;
  const within = (rate: number): number => Math.max(pass.request_rate, Math.min(rate, fail.request_rate));
  return Math.sqrt(within(reach(pass)) * within(reach(fail)));
}

/** The factor on this probe's load that would bring it to its limits: over 1 for a pass, under 1 for a fail. */
export function headroom(probe: Probe, slo: Slo): number {
  if (probe.verdict === 'pass') return clamp(1 / strain(probe, slo), 1.01, LONGEST_FIRST_STEP);
  const allowance = Math.max(1 - slo.pass_rate, 1 / probe.requests);
  const byMisses = (allowance / Math.max(1 - probe.pass_rate, allowance)) ** 0.25;
  // Past the limit latency grows much faster than load.
  const byLatency = Math.max(strain(probe, slo), 1) ** -0.35;
  const byTime = shareSurvived(probe) ** 0.35;
  const byBacklog = mustKeepUp(slo) ? 1 - Math.max(probe.behind_share / 4, probe.backlog_share) : 1;
  return clamp(Math.min(byMisses, byLatency, byTime, byBacklog), 1 / LONGEST_FIRST_STEP, 0.99);
}

/** The share of its requests that were decided when a probe stopped. */
export function shareSurvived({ passed, missed, requests }: Probe): number {
  return (passed + missed) / Math.max(requests, 1);
}

/** How near the probe came to its nearest limit, which is at 1. */
function strain({ pressure, behind_share, backlog_share }: Probe, slo: Slo): number {
  const queue = Math.max(behind_share / MAX_BEHIND_SHARE, backlog_share / MAX_BACKLOG_SHARE);
  // Any standing queue at all means that the engine is close to its capacity.
  const backlog = mustKeepUp(slo) ? queue ** 0.25 : 0;
  // TTFT holds the wait in the queue, and so rises more steeply with load than TPOT does.
  const paces = [pressure.tpot, pressure.e2e, pressure.stall].map((share) => share ?? 0);
  return Math.max(Math.sqrt(pressure.ttft ?? 0), ...paces, backlog, 0.001);
}

/** The factor on the higher load at which strain reaches 1, if it keeps growing as it did between the two. */
function extrapolate(lower: Probe, higher: Probe, slo: Slo): number {
  const growth = Math.log(strain(higher, slo) / strain(lower, slo)) / (1 - loadOf(lower) / loadOf(higher));
  const furthest = headroom(higher, slo) ** 2;
  return growth > 0 ? Math.min(1 - Math.log(strain(higher, slo)) / growth, furthest) : furthest;
}
