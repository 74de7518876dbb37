import type { Config, Knob } from '../study/config.js';
import type { Study } from '../study/study.js';
import { isGuideOnly, type Prediction, type Trial } from '../study/trial.js';
import { clamp, mean, significant, sum } from '../support/numbers.js';
import type { Twin } from '../twin/fit.js';
import { type Equation, Posterior } from '../twin/linear.js';
import { Machine } from '../twin/machine.js';
import { isModelled } from '../twin/servers.js';
import type { TrafficSketch } from '../twin/sketch.js';
import { meaningOf, TOPOLOGY, valueOf } from './knobs.js';
import type { Forecast } from './plans.js';
import { scatterOf, Simulation } from './simulation.js';
import { isInFlight } from './standings.js';

/** What the twin may be missing, as standard deviations of the logarithm of a score. */
const SPREADS = {
  level: 0.25,
  /** For each size of a kind of parallelism, and for each combination of them. */
  size: 0.085,
  layout: 0.085,
  /** For each value of a knob that it knows nothing of... */
  unknown: 0.075,
  /** ...of one that sets the size of a step, whose cost it only estimates... */
  step: 0.07,
  /** ...and of a limit, whose effect follows from the scheduler's rules. */
  limit: 0.015,
};
type Kind = keyof typeof SPREADS;

/** Two launches of one config differ by about this. */
export const LAUNCH_SPREAD = 0.06;
/** A twin with a stand-in for the model or the GPU is doubted this many times as much. */
const STAND_IN_DOUBT = 2.5;
/** Its record starts as if this many predictions had been as good as it claimed. */
const BENEFIT_OF_DOUBT = 3;
/** One wild miss is a fact about one config, and counts as no more than this many standard errors. */
const MOST_SURPRISE = 3;
/** It does not choose after so many predictions in a row have missed by so much, or if it cannot fit the probes. */
const DISTRUST = { predictions: 3, error: 0.45, misfit: 1 };

/** A sample moves a forecast by no more than this. */
const MOST_LUCK = 0.15;

/** Scores are logarithms, per GPU. */
export interface Estimate {
  config: Config;
  /** The twin's own. */
  simulated: number;
  /** The unknowns that add to it. */
  terms: Equation['terms'];
  mean: number;
}

/** A prediction, and by how much the trial's limit then differed. */
interface Miss {
  error: number;
  spread: number;
  /** The kinds of unknown in which the config was new. */
  novelties: Kind[];
}

/** Null where there is no twin. Confirmations are left out: they judge the search, and must not steer it. */
export function beliefOf(study: Study, trials: Trial[], traffic: TrafficSketch[] = []): Belief | null {
  if (study.spec.load || study.spec.search.concurrency) return null;
  const own = trials.filter((trial) => !isGuideOnly(trial) && trial.purpose !== 'confirmation');
  const simulation = new Simulation(
    study,
    own.filter((trial) => !isInFlight(trial)),
    traffic,
  );
  const twin = simulation.twinOn();
  return twin && new Belief(study, own, simulation, twin);
}

/** The twin's scores, corrected by what launches showed beyond it, with the doubt that remains. */
export class Belief {
  /** Its errors are small enough for it to choose configs. */
  readonly isTrusted: boolean;
  /** It simulates a common model or GPU in place of the study's. */
  readonly isStandIn: boolean;
  private readonly posterior: Posterior;

  constructor(
    private readonly study: Study,
    trials: Trial[],
    readonly simulation: Simulation,
    readonly twin: Twin,
  ) {
    const measured = trials.flatMap((trial) => {
      const shown = isInFlight(trial) || trial.failure ? null : simulation.scoreShownBy(trial);
      return shown === null ? [] : [{ trial, shown }];
    });
    const misses = this.missesOf(measured);
    const latest = misses
      .slice(-DISTRUST.predictions)
      .filter(({ error }) => Math.abs(error) > DISTRUST.error);
    this.isTrusted = latest.length < DISTRUST.predictions && (twin.misfit ?? 0) <= DISTRUST.misfit;

    this.isStandIn = new Machine(study, []).isGeneric;
    const standIn = this.isStandIn ? STAND_IN_DOUBT : 1;
    // A trial in flight is taken to bear the twin out, so that others look elsewhere.
    const pending = trials.filter(isInFlight).map((trial) => ({ trial, shown: null }));
    const equations = [...measured, ...pending].flatMap(
      ({ trial, shown }) => this.equation(trial, shown) ?? [],
    );
    this.posterior = new Posterior(equations, (name) => {
      const kind = kindOf(name);
      return SPREADS[kind] * standIn * doubtAfter(misses.filter(({ novelties }) => novelties.includes(kind)));
    });
  }

  /** Null if the twin cannot simulate the config, or finds no load that it passes. */
  estimate(config: Config): Estimate | null {
    const scores = this.simulation.scoresOf(config);
    return scores.length > 0 ? this.corrected(config, mean(scores)) : null;
  }

  /** The same on one sample alone, to choose what to `estimate`. */
  glance(config: Config): Estimate | null {
    const score = this.simulation.scoreOn(config);
    return score === null ? null : this.corrected(config, score);
  }

  /** The standard deviation of one estimate less another. */
  spreadBetween(a: Estimate, b?: Estimate): number {
    const weights = new Map(a.terms);
    for (const [name, weight] of b?.terms ?? []) weights.set(name, (weights.get(name) ?? 0) - weight);
    return this.posterior.spread([...weights]);
  }

  prediction(estimate: Estimate): Prediction {
    return {
      request_rate_per_gpu: significant(Math.exp(estimate.mean)),
      spread: significant(this.spreadBetween(estimate), 2),
    };
  }

  /** For one sample of the traffic, by default the search's own. */
  forecast(estimate: Estimate, seed?: number): Forecast {
    const { config, simulated } = estimate;
    const correction = estimate.mean - simulated;
    const luck = (this.simulation.scoreOn(config, seed) ?? simulated) - simulated;
    // The few requests that make a sample very lucky or unlucky in the twin need not do so in the engine.
    const doubted = clamp(luck, -MOST_LUCK, MOST_LUCK) - luck;
    return {
      predicted: this.prediction({ ...estimate, mean: estimate.mean + luck + doubted }),
      loads: this.simulation.loadsOn(config, seed).map((load) => load * Math.exp(correction + doubted)),
    };
  }

  private corrected(config: Config, simulated: number): Estimate {
    const terms = this.termsOf(config);
    return {
      config,
      simulated,
      terms,
      mean: simulated + sum(terms.map(([name]) => this.posterior.mean(name))),
    };
  }

  /** Where the twin's own samples disagree, a config's limit hangs on a few requests, and one trial says less. */
  private noiseOf(config: Config): number {
    return Math.hypot(LAUNCH_SPREAD, scatterOf(this.simulation.scoresOf(config)));
  }

  /** The first prediction came from data sheets, and says nothing about the fitted twin. */
  private missesOf(measured: { trial: Trial; shown: number }[]): Miss[] {
    const names = measured.map(({ trial }) => this.termsOf(trial.config).map(([name]) => name));
    return measured.flatMap(({ trial: { config, predicted }, shown }, i) => {
      if (i === 0 || !predicted) return [];
      const earlier = new Set(names.slice(0, i).flat());
      return {
        error: Math.log(predicted.request_rate_per_gpu) - shown,
        spread: Math.hypot(predicted.spread, this.noiseOf(config)),
        novelties: names[i]!.filter((name) => !earlier.has(name)).map(kindOf),
      };
    });
  }

  private equation({ config, measurements }: Trial, shown: number | null): Equation | null {
    const simulated = this.simulation.scoreOn(config, measurements[0]?.seed);
    if (simulated === null) return null;
    const noise = this.noiseOf(config);
    return {
      terms: this.termsOf(config).map(([name, weight]) => [name, weight / noise]),
      value: ((shown ?? simulated) - simulated) / noise,
    };
  }

  private termsOf(config: Config): Equation['terms'] {
    const names = Object.keys(this.study.space).map(
      (knob) => `${kindOfKnob(this.study, knob)} ${this.settingOf(config, knob)}`,
    );
    return ['level', `layout ${this.layoutOf(config)}`, ...names].map((name) => [name, 1]);
  }

  private layoutOf(config: Config): string {
    const knobs = Object.keys(this.study.space).filter((knob) =>
      TOPOLOGY.includes(meaningOf(this.study, knob)),
    );
    return knobs.map((knob) => this.settingOf(config, knob)).join();
  }

  private settingOf(config: Config, knob: Knob): string {
    return `${knob}=${JSON.stringify(valueOf(this.study, config, knob))}`;
  }
}

function kindOf(name: string): Kind {
  return name.split(' ', 1)[0] as Kind;
}

function kindOfKnob(study: Study, knob: Knob): Kind {
  const meaning = meaningOf(study, knob);
  // Of a cache's data type or an exchange's backend the twin sees the sizes, but not the kernels.
  if (meaning === 'other' || !isModelled(study, knob)) return 'unknown';
  if (meaning === 'max_batched_tokens' && study.spec.trace.request_mode !== 'decode_only') return 'step';
  // Ranks of a dense model are plain copies; those that share experts cost what no law foresees.
  if (meaning === 'data_parallel') return study.model?.experts === null ? 'limit' : 'size';
  return meaning === 'tensor_parallel' || meaning === 'pipeline_parallel' ? 'size' : 'limit';
}

/** The factor by which its errors have exceeded those that it allowed itself. */
function doubtAfter(misses: Miss[]): number {
  const surprises = misses.map(({ error, spread }) => Math.min(MOST_SURPRISE, Math.abs(error) / spread) ** 2);
  return Math.max(1, Math.sqrt((BENEFIT_OF_DOUBT + sum(surprises)) / (BENEFIT_OF_DOUBT + misses.length)));
}
