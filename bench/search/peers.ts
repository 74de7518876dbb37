import { valueOf } from '../../src/search/knobs.js';
import { movesFrom } from '../../src/search/moves.js';
import { priorityOf, TIER } from '../../src/search/priorities.js';
import type { FlagValue } from '../../src/spec/schema.js';
import { type Config, type Knob, withKnobs } from '../../src/study/config.js';
import type { Probe, ProbePlan } from '../../src/study/probe.js';
import { minBy } from '../../src/support/numbers.js';
import { unitHash } from '../../src/support/random.js';
import { nextHalving } from './halvings.js';
import type { Optuna } from './optuna.js';
import { isPass, Ledger, type PeerLab } from './peer-lab.js';
import type { Run } from './run.js';
import type { World } from './world.js';

const DRAWS = 50;
const AITUNER_TRIALS = 12;
const SGLANG = { rounds: 5, candidates: 8, values: 3, crossedKnobs: 3, budgetS: 12 * 3600 };

export const PEERS: Record<string, (lab: PeerLab, optuna: Optuna) => Run | Promise<Run>> = {
  "AITuner's rules": aituner,
  'Optuna TPE': tpe,
  SGLang: (lab) => sglang(lab, true),
  'SGLang, uncut': (lab) => sglang(lab, false),
  Grid: (lab) => inOrder(lab, [...lab.world.configs.keys()]),
  Random: random,
};

function inOrder(lab: PeerLab, indexes: number[]): Run {
  const ledger = new Ledger(lab);
  for (const index of indexes) ledger.measure(index);
  return ledger.run;
}

function random(lab: PeerLab): Run {
  const [baseline, ...others] = lab.world.configs.keys();
  others.sort((a, b) => unitHash('random', lab.seed, a) - unitHash('random', lab.seed, b));
  return inOrder(lab, [baseline!, ...others.slice(0, DRAWS - 1)]);
}

/** The baseline is its first draw. An illegal draw scores 0 and costs nothing. */
async function tpe(lab: PeerLab, optuna: Optuna): Promise<Run> {
  const { study } = lab.world;
  const ledger = new Ledger(lab);
  const first = Object.keys(study.space).map((knob) => [knob, valueOf(study, study.baseline, knob)]);
  await optuna.optimize(
    { space: study.space, first: Object.fromEntries(first), seed: lab.seed, draws: DRAWS },
    (knobs) => {
      const index = lab.world.indexOf(withKnobs(study.baseline, knobs));
      return index === undefined ? 0 : ledger.measure(index);
    },
  );
  return ledger.run;
}

/** Names the best config's bottleneck and moves one knob to an adjacent value, topology first, until no rule applies. */
function aituner(lab: PeerLab): Run {
  const { world } = lab;
  const ledger = new Ledger(lab);
  const examined = new Map<number, ReturnType<PeerLab['examine']>>();
  for (let next: number | undefined = 0; next !== undefined && ledger.scores.size < AITUNER_TRIALS;) {
    ledger.measure(next);
    const from: number = ledger.run.answer ?? next;
    const origin = examined.get(from) ?? lab.examine(from);
    examined.set(from, origin);
    const moves = movesFrom(world.study, origin.config).flatMap((move) => {
      const priority = priorityOf(world.study, origin, move) ?? Infinity;
      const changes = Object.fromEntries(move.steps[0]!.map(({ knob, to }) => [knob, to]));
      const index = world.indexOf(withKnobs(origin.config, changes));
      return index === undefined || ledger.scores.has(index) || priority >= TIER.long_shot
        ? []
        : [{ index, priority }];
    });
    next = minBy(moves, ({ priority }) => priority)?.index;
  }
  return ledger.run;
}

/** As shipped it keeps eight candidates and launches again for every probe; otherwise it does neither. */
function sglang(lab: PeerLab, asShipped: boolean): Run {
  const { world, seed } = lab;
  const ledger = new Ledger(lab);
  for (const index of tierTwo(world).slice(0, asShipped ? SGLANG.candidates : Infinity)) {
    if ((ledger.run.moments.at(-1)?.hostS ?? 0) >= SGLANG.budgetS) break;
    const next = (probes: Probe[]) => nextPruned(lab, index, ledger.run.reported, probes);
    const total = { seconds: 0, probes: [] as Probe[] };
    for (let isOver = false; !isOver;) {
      const session = world.run(index, `${seed} ${total.probes.length}`, (probes) =>
        asShipped && probes.length > 0 ? null : next([...total.probes, ...probes]),
      );
      total.seconds += session.seconds;
      total.probes.push(...session.probes);
      isOver = session.failure !== null || next(total.probes) === null;
    }
    ledger.add(index, lab.resultOf(index, total));
  }
  return ledger.run;
}

/** The best score so far is probed first, and a fail there drops the candidate. */
function nextPruned(lab: PeerLab, index: number, best: number, probes: Probe[]): ProbePlan | null {
  const bisection = { ...lab.bisection(index), rounds: SGLANG.rounds };
  const plan = nextHalving(bisection, probes);
  if (best === 0 || !plan) return plan;
  if (!probes[0]) return { ...plan, sampling_u: lab.loadFor(index, best) };
  return isPass(probes[0]) ? plan : null;
}

/** Three values a knob: the product of the first three knobs, the first changing fastest, then the rest singly. */
function tierTwo(world: World): number[] {
  const { study } = world;
  const variants = (config: Config, knob: Knob): Config[] => {
    const values: FlagValue[] = study.space[knob]!;
    const own = values.indexOf(valueOf(study, study.baseline, knob));
    return values
      .toSorted((a, b) => Math.abs(values.indexOf(a) - own) - Math.abs(values.indexOf(b) - own))
      .slice(0, SGLANG.values)
      .map((value) => withKnobs(config, { [knob]: value }));
  };
  const knobs = Object.keys(study.space);
  const crossed = knobs
    .slice(0, SGLANG.crossedKnobs)
    .reduceRight((configs, knob) => configs.flatMap((config) => variants(config, knob)), [study.baseline]);
  const single = knobs.slice(SGLANG.crossedKnobs).flatMap((knob) => variants(study.baseline, knob));
  return [...new Set([...crossed, ...single].flatMap((config) => world.indexOf(config) ?? []))];
}
