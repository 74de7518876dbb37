import { changesBetween, type Config } from '../study/config.js';
import type { Study } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { isModelled, serversOf } from '../twin/servers.js';
import { type Belief, type Estimate, LAUNCH_SPREAD } from './belief.js';
import { chanceToRun } from './faults.js';
import type { Field } from './field.js';
import { describeChanges, meaningOf, TOPOLOGY } from './knobs.js';
import { type Suggestion, suggestions } from './neighbours.js';
import { TIER } from './priorities.js';
import { shortlist } from './shortlist.js';
import { type Entry, isInFlight, isRefuted, isScored } from './standings.js';

/** Of two configs that the twin scores alike, the one with fewer changes is the safer. */
const COST_OF_A_CHANGE = 0.006;
/** The twin cannot tell apart configs of one layout whose scores differ by less than this. */
const ALIKE = 0.003;
/** So many of the shortlist are simulated on several samples, besides those that look just like the best. */
const MOST_FAVOURITES = 12;

/** A config that was launched, and may yet be the answer. */
export interface Contender {
  entry: Entry;
  estimate: Estimate;
}

/** Best first. One that was outraced counts: its launch may have been slow, or the incumbent's fast. */
export function contendersOf(field: Field, belief: Belief): Contender[] {
  return [...field.entries.values()]
    .filter(({ trial }) => isScored(trial) || isInFlight(trial) || trial.outcome === 'outraced')
    .filter((entry) => entry.disqualified === undefined && !isRefuted(field.study, entry))
    .flatMap((entry) => {
      const estimate = belief.estimate(entry.trial.config);
      return estimate ? [{ entry, estimate }] : [];
    })
    .sort((a, b) => b.estimate.mean - a.estimate.mean);
}

/** How much one more launch of a config is expected to add to the logarithm of the best score. */
export function expectedGain(belief: Belief, estimate: Estimate, best: Estimate): number {
  const lead = estimate.mean - best.mean;
  const spread = belief.spreadBetween(estimate, best);
  // A launch is noisy, and so resolves only this much of the doubt.
  const resolved = spread ** 2 / Math.hypot(spread, LAUNCH_SPREAD);
  // The mean of max(0, x) for a logistic x, which is close to a normal one.
  const scale = 0.575 * resolved + 1e-9;
  return Math.max(lead, 0) + scale * Math.log1p(Math.exp(-Math.abs(lead) / scale));
}

/** The configs that are worth a trial, most first; or why none is. Null if the twin has no opinion. */
export function favourites(field: Field, belief: Belief): Suggestion[] | string | null {
  const { study } = field;
  const incumbent = field.candidates[0];
  // A config that lost to an incumbent which has since fallen is no answer, and so no reason to stop.
  const contenders = incumbent ? contendersOf(field, belief) : [];
  const [best] = contenders;
  // A twin that denies what was measured cannot say what would beat it.
  if (incumbent && !contenders.some(({ entry }) => entry === incumbent)) return null;
  const from = best?.entry.trial ?? field.baseline!.trial;
  const chance = chanceToRun(study, field.trials);
  const worth = (estimate: Estimate, rival = best?.estimate): number => {
    const mean = estimate.mean - COST_OF_A_CHANGE * changesBetween(from.config, estimate.config).length;
    const gain = rival ? expectedGain(belief, { ...estimate, mean }, rival) : Math.exp(mean);
    return gain * chance(estimate.config);
  };
  const glimpsed = best && (belief.glance(from.config) ?? best.estimate);
  const promise = (glance: Estimate): number => worth(glance, glimpsed);
  const known = contenders.flatMap(({ estimate }) => belief.glance(estimate.config) ?? []);
  const closer = descending(shortlist(field, belief, from.config, promise), promise)
    .filter(({ estimate }) => !dropsExperts(study, from, estimate.config))
    .filter(({ estimate }) => !known.some((other) => isAlike(study, estimate, other)))
    .filter(({ estimate }, place) => place < MOST_FAVOURITES || estimate.simulated === glimpsed?.simulated)
    .flatMap(({ estimate }) => belief.estimate(estimate.config) ?? []);
  const ranked = descending(closer, worth);
  const worthwhile = ranked.filter(({ gain }) => !best || Math.expm1(gain) >= study.spec.search.min_gain);
  if (worthwhile.length > 0) {
    return worthwhile.map(({ estimate }) => ({
      config: estimate.config,
      reason: reasonFor(belief, estimate, from, best?.estimate),
      priority: TIER.topology,
    }));
  }
  if (!best) return null;
  // Another model or GPU may be limited by other things, so its word does not overrule what diagnosis asks for.
  const diagnosed = belief.isStandIn
    ? suggestions(field).filter(({ priority }) => priority < TIER.unknown)
    : [];
  if (diagnosed.length > 0) return diagnosed;
  const most = percent(Math.expm1(ranked[0]?.gain ?? 0));
  return `another trial would gain about ${most}, less than min_gain (${percent(study.spec.search.min_gain)})`;
}

function descending(
  estimates: Estimate[],
  gainOf: (one: Estimate) => number,
): { estimate: Estimate; gain: number }[] {
  return estimates.map((estimate) => ({ estimate, gain: gainOf(estimate) })).sort((a, b) => b.gain - a.gain);
}

/** A working expert layout is kept, unless a role has only one GPU to lay them on. */
function dropsExperts(study: Study, from: Trial, config: Config): boolean {
  const before = serversOf(study, from.config);
  const isDropped = serversOf(study, config).some(
    ({ deployment: { expertParallel, tp, dp }, copies }, i) =>
      before[i]?.deployment.expertParallel && !expertParallel && tp * dp * copies > 1,
  );
  return isDropped && !from.failure;
}

/** They differ only in limits, and those make no difference in the twin. */
function isAlike(study: Study, a: Estimate, b: Estimate): boolean {
  if (Math.abs(a.simulated - b.simulated) >= ALIKE) return false;
  return changesBetween(a.config, b.config).every(({ knob }) => {
    const meaning = meaningOf(study, knob);
    return meaning !== 'other' && !TOPOLOGY.includes(meaning) && isModelled(study, knob);
  });
}

function reasonFor(belief: Belief, estimate: Estimate, from: Trial, best: Estimate | undefined): string {
  const changes = describeChanges(changesBetween(from.config, estimate.config));
  if (!best) return `the twin's favourite, as no config has met the SLO yet: ${changes}`;
  const lead = Math.expm1(estimate.mean - best.mean);
  const spread = belief.spreadBetween(estimate, best);
  // The spread is left out: it covers the fit, not how wrong the twin is far from what was measured.
  const expects = `it guesses ${lead < 0 ? '' : '+'}${percent(lead)} on trial ${from.id}`;
  const unknown = belief.twin.unmodelled(from.config, estimate.config).length > 0;
  const doubt =
    belief.twin.unmeasured(estimate.config).length > 0
      ? 'a layout that is not yet measured'
      : unknown && 'a knob that the twin knows nothing of';
  return `${lead > spread || !doubt ? "the twin's favourite" : doubt} (${expects}): ${changes}`;
}

function percent(share: number): string {
  return `${significant(Math.round(1000 * share) / 10, 2)}%`;
}
