import { isClearFail } from '../slo/statistics.js';
import type { Slo } from '../spec/schema.js';
import type { EarlyStop, Pace, Probe, ProbePlan } from '../study/probe.js';
import type { Measurement, Trial } from '../study/trial.js';
import { clamp, minBy, significant } from '../support/numbers.js';
import { aimAbove, aimBelow, aimBetween, shortStep } from './aim.js';
import { type Bracket, bracketOf, loadOf, resolution } from './bracket.js';
import {
  factsOf,
  FEWEST_REQUESTS,
  loadForRate,
  type LoadRange,
  loadRange,
  type ProbeContext,
} from './load-range.js';

/** A challenger must beat the incumbent's score by this factor. */
export const RACE_MARGIN = 1.03;
/** A measurement gives up after this many void probes. */
export const MAX_VOIDS = 5;
/** A race that stays too close to call is given up after this many fails. */
const MAX_CLOSE_FAILS = 3;
/** Few challengers beat the incumbent by more than this, however easily they pass the race. */
const LIKELY_GAIN = 1.6;
/** From a load that is known from an earlier launch, this many steps are short; one more probe may refine. */
const SHORT_STEPS = 3;

/** A measurement of a config whose pace is known from an earlier launch. */
export interface PacedMeasurement extends Measurement {
  pace?: Pace | null;
}

type Probed = Pick<Trial, 'measurements' | 'probes' | 'gpus'>;

/** One measurement's search for its highest passing load. */
interface Search extends Bracket, LoadRange {
  slo: Slo;
  probesLeft: number;
  start: number;
  /** The start is where this very config was measured before. */
  startIsKnown: boolean;
  isRace: boolean;
}

/** The trial's next probe, or null once every measurement has its answer. */
export function nextProbe(context: ProbeContext, trial: Probed): ProbePlan | null {
  for (const [index, measurement] of trial.measurements.entries()) {
    const step = nextStep(context, trial, measurement, index);
    if (!step) continue;
    const { window, seed, pace: knownPace = null }: PacedMeasurement = measurement;
    const healthy = trial.probes.findLast((probe) => probe.verdict === 'pass');
    return { measurement: index, window, seed, ...step, pace: healthy ? paceOf(healthy) : knownPace };
  }
  return null;
}

/** Why the trial has no verdict, if void probes made it give up before any load had passed. */
export function brokeDown(trial: Pick<Trial, 'measurements' | 'probes'>): string | null {
  const broken = trial.measurements
    .map((_, index) => bracketOf(trial, index))
    .find(({ pass, voids }) => !pass && voids.length >= MAX_VOIDS);
  return broken ? `${MAX_VOIDS} probes were void; the last: ${broken.voids.at(-1)?.reason}` : null;
}

export function paceOf({ ttft_ms, tpot_ms }: Probe): Pace | null {
  return ttft_ms && { ttft_ms: ttft_ms.p50, tpot_ms: tpot_ms?.p50 ?? 0 };
}

function nextStep(
  context: ProbeContext,
  trial: Probed,
  { goal, window }: Measurement,
  index: number,
): { sampling_u: number; early_stop: EarlyStop } | null {
  const bracket = bracketOf(trial, index);
  if (bracket.voids.length >= MAX_VOIDS) return null;
  if (goal.kind === 'fixed') {
    return bracket.judged.length > 0 ? null : { sampling_u: goal.sampling_u, early_stop: 'never' };
  }

  const facts = factsOf(context, window);
  const isRace = goal.kind === 'race';
  const guess = isRace ? loadForRate(facts, [], goal.request_rate_per_gpu * RACE_MARGIN * trial.gpus) : 1;
  const search: Search = {
    ...bracket,
    ...loadRange(context.spec, facts),
    slo: context.spec.slo,
    probesLeft: context.spec.search.max_probes - bracket.judged.length,
    start: goal.start_u ?? guess,
    startIsKnown: !isRace && goal.start_u !== undefined,
    isRace,
  };
  const wanted = search.probesLeft > 0 ? nextLoad(search) : null;
  const load = wanted === null ? null : avoidVoids(search, within(search, wanted));
  if (load === null || search.judged.some((probe) => loadOf(probe) === load)) return null;
  return { sampling_u: load, early_stop: isRace && !bracket.pass ? 'clear_fail' : 'hopeless' };
}

function nextLoad(search: Search): number | null {
  const { pass, fail, judged, slo } = search;
  if (pass && fail) {
    // Below a lost race no score can win, so it need not be exact.
    const lostRace = search.isRace && judged[0]?.verdict === 'fail';
    const isNarrow = loadOf(fail) / loadOf(pass) <= resolution(pass) * 1.01;
    const isEnough = search.startIsKnown && judged.length > SHORT_STEPS + 1;
    return lostRace || isNarrow || isEnough ? null : aimBetween(pass, fail, judged, slo);
  }
  if (pass) {
    if (isNearStart(search)) return loadOf(pass) * shortStep(pass, judged.length);
    const aimed = aimAbove(pass, judged, slo);
    return search.isRace && judged.length === 1 ? Math.min(aimed, LIKELY_GAIN * loadOf(pass)) : aimed;
  }
  if (fail) return search.isRace ? afterLostRace(search, fail) : towardsFirstPass(search, fail);
  return search.start;
}

function isNearStart({ startIsKnown, judged }: Search): boolean {
  return startIsKnown && judged.length <= SHORT_STEPS;
}

/** A clear fail ends the race. After an unclear one, a score just below keeps the challenger in the running. */
function afterLostRace({ judged, slo }: Search, fail: Probe): number | null {
  if (isClearFail(fail, slo) || judged.length >= MAX_CLOSE_FAILS) return null;
  return loadOf(fail) / shortStep(fail, judged.length);
}

/** Downwards, reaching the bottom of the range by the last probe, so that `infeasible` means what it says. */
function towardsFirstPass(search: Search, fail: Probe): number | null {
  const { bottom, judged, probesLeft, slo } = search;
  if (loadOf(fail) <= bottom) return secondOpinion(search, fail);
  if (probesLeft === 1) return bottom;
  const aimed = isNearStart(search)
    ? loadOf(fail) / shortStep(fail, judged.length)
    : aimBelow(fail, judged, slo);
  return probesLeft === 2 && judged.length > 1 ? Math.min(aimed, Math.sqrt(bottom * loadOf(fail))) : aimed;
}

/** A small sample can fail by a request or two where a larger one passes, so one larger sample is asked too. */
function secondOpinion({ judged, slo }: Search, bottom: Probe): number | null {
  const load = 3 * loadOf(bottom);
  const wasAsked = judged.some((probe) => probe !== bottom && loadOf(probe) < 1.5 * load);
  const isSettled = bottom.requests >= FEWEST_REQUESTS / 2 && isClearFail(bottom, slo);
  return wasAsked || isSettled ? null : load;
}

/** One void may be chance, and is repeated. Two mean a load that cannot be replayed: approach it from below. */
function avoidVoids(search: Search, load: number): number | null {
  const { pass, fail } = search;
  const open = search.voids.filter(
    (probe) => loadOf(probe) > (pass?.sampling_u ?? 0) && loadOf(probe) < (fail?.sampling_u ?? Infinity),
  );
  const lowest = minBy(open, loadOf);
  if (!lowest || open.length < 2 || load < loadOf(lowest)) return load;
  if (!pass) return within(search, loadOf(lowest) / 3);
  const isNarrow = loadOf(lowest) / loadOf(pass) <= resolution(pass) ** 2;
  return isNarrow ? null : within(search, Math.sqrt(loadOf(pass) * loadOf(lowest)));
}

function within({ bottom, top }: LoadRange, load: number): number {
  return load <= bottom ? bottom : clamp(significant(load), bottom, top);
}
