import type { FlagValue } from '../spec/schema.js';
import { type Config, type Knob, sameValue, withKnobs } from '../study/config.js';
import type { Study } from '../study/study.js';
import { maxBy } from '../support/numbers.js';
import { hash32 } from '../support/random.js';
import { isModelled } from '../twin/servers.js';
import type { Belief, Estimate } from './belief.js';
import { type Field, whyIllegal } from './field.js';
import { configKey, meaningOf, TOPOLOGY, valueOf } from './knobs.js';

// A space can be too large to simulate whole. These bound the work of one proposal.
const MOST_LAYOUTS = 1000;
const SIMULATED_LAYOUTS = 8;
const EXPANSIONS = 6;
const MOST_ESTIMATES = 300;

/**
 * The configs that may be launched and are worth the twin's time: the best layouts by arithmetic, and then, again and
 * again, all that lie one knob away from the config of the highest `promise`.
 */
export function shortlist(
  field: Field,
  belief: Belief,
  from: Config,
  promise: (one: Estimate) => number,
): Estimate[] {
  const { study } = field;
  const seen = new Map<string, Estimate | null>();
  let estimates = 0;
  const isAllowed = (config: Config): boolean => !whyIllegal(study, config) && !field.ruledOut(config);
  const visit = (config: Config): void => {
    const key = configKey(study, config);
    if (seen.has(key) || estimates >= MOST_ESTIMATES) return;
    const isWanted = field.entries.has(key) || isAllowed(config);
    seen.set(key, isWanted ? belief.glance(config) : null);
    if (isWanted) estimates++;
  };
  const screen = (config: Config): number => (isAllowed(config) ? (belief.twin.screen(config) ?? 0) : 0);

  const layouts = layoutsAround(study, from).filter((config) => !whyIllegal(study, config));
  const tuned = layouts.map((config) => climb(study, config, screen)).sort((a, b) => b.rate - a.rate);
  for (const { config } of tuned.slice(0, SIMULATED_LAYOUTS)) visit(config);

  const expanded = new Set<Estimate>();
  for (let next: Config | undefined = from; next && expanded.size < EXPANSIONS;) {
    for (const knob of Object.keys(study.space)) variants(study, next, knob).forEach(visit);
    const open = [...seen.values()].filter((one) => one !== null).filter((one) => !expanded.has(one));
    const best = maxBy(open, promise);
    if (best) expanded.add(best);
    next = best?.config;
  }
  return [...seen].flatMap(([key, estimate]) => (estimate && !field.entries.has(key) ? [estimate] : []));
}

/** The config under each combination of the topology knobs, or under a stable sample of them. */
function layoutsAround(study: Study, from: Config): Config[] {
  const knobs = Object.keys(study.space).filter((knob) => TOPOLOGY.includes(meaningOf(study, knob)));
  return knobs.reduce(
    (configs, knob) =>
      configs
        .flatMap((config) => [config, ...variants(study, config, knob)])
        .map((config, i) => ({ config, lot: hash32(knob, i) }))
        .sort((a, b) => a.lot - b.lot)
        .slice(0, MOST_LAYOUTS)
        .map(({ config }) => config),
    [from],
  );
}

/** One pass over the batching and memory knobs, each moved only for a real gain. */
function climb(
  study: Study,
  start: Config,
  screen: (config: Config) => number,
): { config: Config; rate: number } {
  let best = { config: start, rate: screen(start) };
  for (const knob of Object.keys(study.space)) {
    if (!isModelled(study, knob) || TOPOLOGY.includes(meaningOf(study, knob))) continue;
    for (const config of variants(study, best.config, knob)) {
      const rate = screen(config);
      if (rate > 1.02 * best.rate) best = { config, rate };
    }
  }
  return best;
}

function variants(study: Study, config: Config, knob: Knob): Config[] {
  const own = valueOf(study, config, knob);
  const others: FlagValue[] = study.space[knob]!.filter((value) => !sameValue(value, own));
  return others.map((value) => withKnobs(config, { [knob]: value }));
}
