import { type Config, type KnobChange, sameValue, withKnobs } from '../study/config.js';
import type { History, Study } from '../study/study.js';
import { isGuideOnly, type Trial } from '../study/trial.js';
import { maxBy } from '../support/numbers.js';
import { loadOf } from './bracket.js';
import { tellingProbe } from './diagnose.js';
import { isIncurable } from './faults.js';
import { type Field, fieldOf, whyIllegal } from './field.js';
import { configKey, describeChanges, meaningOf, TOPOLOGY, valueOf } from './knobs.js';
import { type Move, movesFrom } from './moves.js';
import { isClose } from './noise.js';
import { priorityOf, TIER } from './priorities.js';
import { isInFlight, isScored, perGpu, type Standings, standingsOf } from './standings.js';

/** A config worth measuring. Lower priorities go first. */
export interface Suggestion {
  config: Config;
  reason: string;
  priority: number;
}

/** How many configs, at most, the search moves on from at one time. */
const MAX_ORIGINS = 3;

/** The legal, unmeasured neighbours of the best configs that nothing rules out, in the order that diagnosis asks. */
export function legalNeighbours(history: History): Suggestion[] {
  return suggestions(fieldOf(history, standingsOf(history)));
}

export function suggestions(field: Field): Suggestion[] {
  const origins = originsOf(field.study, field);
  const moves = origins.flatMap((origin, place) =>
    movesFrom(field.study, origin.config).flatMap((move) => {
      const suggestion = suggest(field, origin, move);
      // A runner-up's moves come after the incumbent's best ones.
      return suggestion ? [{ ...suggestion, priority: suggestion.priority + place * TIER.unknown }] : [];
    }),
  );
  return [...fromGuides(field), ...moves].sort((a, b) => a.priority - b.priority);
}

/** The incumbent and those close to it; before there is one, the failures that got furthest, latest first. */
function originsOf(study: Study, { entries, candidates }: Standings): Trial[] {
  const [incumbent] = candidates;
  if (incumbent) {
    const close = candidates.filter(({ trial }) => isClose(study, trial, incumbent.trial));
    return close.slice(0, MAX_ORIGINS).map(({ trial }) => trial);
  }
  const progress = (trial: Trial): number =>
    trial.outcome === 'infeasible' ? 2 + (trial.probes.at(-1)?.pass_rate ?? 0) : trial.launch ? 1 : 0;
  return [...entries.values()]
    .map(({ trial, confirmation }) => (confirmation && !isInFlight(confirmation) ? confirmation : trial))
    .filter((trial) => !isInFlight(trial) && !isIncurable(trial))
    .sort((a, b) => progress(b) - progress(a) || (a.launch ? a.id - b.id : b.id - a.id));
}

/** The nearest step of the move that is worth a launch. */
function suggest(field: Field, origin: Trial, move: Move): Suggestion | null {
  const { study } = field;
  const priority = priorityOf(study, origin, move);
  if (priority === null) return null;
  for (const step of move.steps) {
    const changes = madeLegal(study, origin.config, step);
    if (!changes || changesNothing(study, origin, step)) continue;
    const config = applied(origin.config, changes);
    const known = field.entries.get(configKey(study, config))?.trial;
    if (known && known !== origin && endsTheWay(field, origin, known)) return null;
    if (known || field.ruledOut(config)) continue;
    const reason = `${describeOrigin(origin)}: ${describeChanges(changes)}`;
    const isRepeat = isScored(origin) && wasTried(field, config, changes);
    return { config, reason, priority: isRepeat ? priority + TIER.long_shot : priority };
  }
  return null;
}

/** Beyond a config that lost, a worse one is likely; beyond one in flight, it is too early to say. */
function endsTheWay({ study, candidates }: Field, origin: Trial, trial: Trial): boolean {
  const incumbent = candidates[0]?.trial;
  if (isInFlight(trial) || trial.outcome === 'outraced') return true;
  if (!incumbent || !isScored(trial)) return false;
  return trial.id < origin.id || !isClose(study, trial, incumbent);
}

/** The step itself, or the step with one switch of the space turned on, where the engine demands that. */
function madeLegal(study: Study, config: Config, step: KnobChange[]): KnobChange[] | undefined {
  const switches = Object.entries(study.space)
    .filter(([knob, values]) => values.includes(true) && valueOf(study, config, knob) === false)
    .filter(([knob]) => step.every((change) => change.knob !== knob))
    .map(([knob]) => [...step, { knob, from: false, to: true }]);
  return [step, ...switches].find((changes) => !whyIllegal(study, applied(config, changes)));
}

/** A limit on sequences that is never reached, before or after, has no effect. */
function changesNothing(study: Study, origin: Trial, [change]: KnobChange[]): boolean {
  if (!change || origin.failure || meaningOf(study, change.knob) !== 'max_sequences') return false;
  const probe = tellingProbe(origin, study.spec.slo) ?? maxBy(origin.probes, loadOf);
  const peak = probe?.engine?.running_peak;
  // The peak is read now and then, so the true one may be a little higher.
  return !!peak && 1.1 * peak < Math.min(Number(change.from ?? Infinity), Number(change.to));
}

/** Some trial, also an imported one, had this topology and these values, and is not the incumbent. */
function wasTried({ study, trials }: Field, config: Config, changes: KnobChange[]): boolean {
  const topology = Object.keys(study.space).filter((knob) => TOPOLOGY.includes(meaningOf(study, knob)));
  const wanted = [...topology, ...changes.map(({ knob }) => knob)].map(
    (knob) => [knob, valueOf(study, config, knob)] as const,
  );
  return trials.some((trial) =>
    wanted.every(([knob, value]) => sameValue(valueOf(study, trial.config, knob), value)),
  );
}

/** The best config of another setting, as far as it lies in this study's space, is a good first guess. */
export function fromGuides(field: Field): Suggestion[] {
  const { study } = field;
  const [origin] = originsOf(study, field);
  const guide = maxBy(field.trials.filter(isGuideOnly).filter(isScored), perGpu);
  if (!guide || !origin) return [];
  const changes = Object.entries(study.space).flatMap(([knob, values]) => {
    const from = valueOf(study, origin.config, knob);
    const to = values.find((value) => sameValue(value, valueOf(study, guide.config, knob)));
    return to === undefined || sameValue(from, to) ? [] : [{ knob, from, to }];
  });
  const config = applied(origin.config, changes);
  if (field.entries.has(configKey(study, config)) || whyIllegal(study, config) || field.ruledOut(config))
    return [];
  const reason = `it did best in study ${guide.origin?.study}: ${describeChanges(changes)}`;
  return [{ config, reason, priority: TIER.topology - 10 }];
}

function applied(config: Config, changes: KnobChange[]): Config {
  return withKnobs(config, Object.fromEntries(changes.map(({ knob, to }) => [knob, to])));
}

function describeOrigin({ id, outcome, failure, diagnosis }: Trial): string {
  if (outcome === 'canceled') return `trial ${id} was canceled, so a neighbour`;
  if (failure) return `trial ${id} failed with ${failure.kind}`;
  const bottleneck = diagnosis?.bottleneck ?? 'unknown';
  return bottleneck === 'unknown' ? `a neighbour of trial ${id}` : `trial ${id} is limited by ${bottleneck}`;
}
