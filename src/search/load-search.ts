import { isClearFail } from '../slo/statistics.js';
import type { Slo } from '../spec/schema.js';
import type { Probe } from '../study/probe.js';
import { clamp, minBy, significant } from '../support/numbers.js';
import { aimAbove, aimBelow, aimBetween, headroom, shareSurvived, shortStep } from './aim.js';
import { type Bracket, loadOf, resolution } from './bracket.js';
import { FEWEST_REQUESTS, type LoadRange } from './load-range.js';

/** A race that stays too close to call is given up after this many fails. */
const MAX_CLOSE_FAILS = 3;
/** Few challengers beat the incumbent by more than this, however easily they pass the race. */
const LIKELY_GAIN = 1.6;
/** From a load that is known from an earlier launch, this many steps are short; one more probe may refine. */
const SHORT_STEPS = 3;
/** If they all failed, the last probe goes down by this factor. */
const LAST_STEP = 1.6;
/** A coarse search ends at a pass that seems to lie within this ratio of the limit. */
const COARSE_RATIO = 1.35;
/** After so many of its fails it aims this far under the likely limit, as one pass is all that it needs. */
const COARSE_STEPS = 2;
const COARSE_MARGIN = 1.12;

/** One measurement's search for its highest passing load. */
export interface LoadSearch extends Bracket, LoadRange {
  slo: Slo;
  probesLeft: number;
  start: number;
  /** The start is where this very config was measured before. */
  startIsKnown: boolean;
  /** A pass at the bottom of the range would say nothing that is wanted. */
  staysNear: boolean;
  /** In a race, the load to pass. */
  bar: number | null;
  isCoarse: boolean;
  /** Loads are whole numbers. */
  isWhole: boolean;
}

/** Null once the search has its answer, or no probes left. */
export function nextLoad(search: LoadSearch): number | null {
  const wanted = search.probesLeft > 0 ? wantedLoad(search) : null;
  return wanted === null ? null : avoidVoids(search, within(search, wanted));
}

function wantedLoad(search: LoadSearch): number | null {
  const { pass, fail, bar } = search;
  if (pass && search.isCoarse && isNearLimit(search, pass)) return null;
  if (pass) return fail ? between(search, pass, fail) : above(search, pass);
  if (fail) return bar === null ? towardsFirstPass(search, fail) : afterFailedRace(search, fail, bar);
  return search.start;
}

function isNearLimit({ fail, slo }: LoadSearch, pass: Probe): boolean {
  return Math.min(headroom(pass, slo), fail ? loadOf(fail) / loadOf(pass) : Infinity) <= COARSE_RATIO;
}

function between(search: LoadSearch, pass: Probe, fail: Probe): number | null {
  const { bar, judged, slo } = search;
  // Below a lost race no score can win, so it need not be exact.
  const lostRace = bar !== null && isAtBar(fail, bar);
  const isNarrow = loadOf(fail) / loadOf(pass) <= resolution(pass) * 1.01;
  const isEnough = search.startIsKnown && judged.length > SHORT_STEPS + 1;
  return lostRace || isNarrow || isEnough ? null : aimBetween(pass, fail, judged, slo);
}

function above(search: LoadSearch, pass: Probe): number {
  const { judged, slo } = search;
  if (isNearStart(search)) return loadOf(pass) * shortStep(pass, judged.length);
  const aimed = aimAbove(pass, judged, slo);
  return search.bar !== null && judged.length === 1 ? Math.min(aimed, LIKELY_GAIN * loadOf(pass)) : aimed;
}

function isNearStart({ startIsKnown, judged }: LoadSearch): boolean {
  return startIsKnown && judged.length <= SHORT_STEPS;
}

function isAtBar(probe: Probe, bar: number): boolean {
  return loadOf(probe) <= bar * Math.sqrt(resolution(probe));
}

/** A clear fail at the bar ends the race. After an unclear one, a score just below keeps the challenger in the running. */
function afterFailedRace(search: LoadSearch, fail: Probe, bar: number): number | null {
  const { judged, slo } = search;
  if (!isAtBar(fail, bar)) return search.probesLeft === 1 ? bar : Math.max(bar, below(search, fail));
  // The twin learns enough from a narrow fail to send the config to confirmation.
  if (search.isCoarse || isClearFail(fail, slo) || judged.length >= MAX_CLOSE_FAILS) return null;
  return loadOf(fail) / shortStep(fail, judged.length);
}

/** Downwards, reaching the bottom of the range by the last probe, so that `infeasible` means what it says. */
function towardsFirstPass(search: LoadSearch, fail: Probe): number | null {
  const { bottom, judged, probesLeft } = search;
  if (loadOf(fail) <= bottom) return secondOpinion(search, fail);
  const aimed = below(search, fail);
  if (search.staysNear) return probesLeft === 1 ? Math.min(aimed, loadOf(fail) / LAST_STEP) : aimed;
  if (probesLeft === 1) return bottom;
  return probesLeft === 2 && judged.length > 1 ? Math.min(aimed, Math.sqrt(bottom * loadOf(fail))) : aimed;
}

function below(search: LoadSearch, fail: Probe): number {
  const { judged, slo } = search;
  if (isNearStart(search)) return loadOf(fail) / shortStep(fail, judged.length);
  // A predicted load is seldom far off, and a pass far below the limit would tell little.
  const isPredicted = search.isCoarse && judged.length <= COARSE_STEPS;
  return isPredicted
    ? (loadOf(fail) * shareSurvived(fail) ** 0.25) / COARSE_MARGIN
    : aimBelow(fail, judged, slo);
}

/** A small sample can fail by a request or two where a larger one passes, so one larger sample is asked too. */
function secondOpinion({ judged, slo }: LoadSearch, bottom: Probe): number | null {
  const load = 3 * loadOf(bottom);
  const wasAsked = judged.some((probe) => probe !== bottom && loadOf(probe) < 1.5 * load);
  const isSettled = bottom.requests >= FEWEST_REQUESTS / 2 && isClearFail(bottom, slo);
  return wasAsked || isSettled ? null : load;
}

/** One void may be chance, and is repeated. Two mean a load that cannot be replayed: approach it from below. */
function avoidVoids(search: LoadSearch, load: number): number | null {
  const { pass, fail } = search;
  const open = search.voids.filter(
    (probe) => loadOf(probe) > (pass ? loadOf(pass) : 0) && loadOf(probe) < (fail ? loadOf(fail) : Infinity),
  );
  const lowest = minBy(open, loadOf);
  if (!lowest || open.length < 2 || load < loadOf(lowest)) return load;
  if (!pass) return within(search, loadOf(lowest) / 3);
  const isNarrow = loadOf(lowest) / loadOf(pass) <= resolution(pass) ** 2;
  return isNarrow ? null : within(search, Math.sqrt(loadOf(pass) * loadOf(lowest)));
}

function within({ bottom, top, isWhole, pass, fail }: LoadSearch, load: number): number {
  if (!isWhole) return load <= bottom ? bottom : clamp(significant(load), bottom, top);
  // Rounding must not undo a short step away from a load that is already judged.
  const isUnderFail = fail !== undefined && load < loadOf(fail);
  const whole = clamp(
    Math.round(load),
    pass ? loadOf(pass) + 1 : 1,
    isUnderFail ? loadOf(fail) - 1 : Infinity,
  );
  return clamp(whole, bottom, top);
}
