import { type Config, type Knob } from '../study/config.js';
import type { Study } from '../study/study.js';
import { isGuideOnly, type Trial } from '../study/trial.js';
import { clamp, mean, significant, sum } from '../support/numbers.js';
import { fitTwin, type Twin } from '../twin/fit.js';
import { type Equation, Posterior } from '../twin/linear.js';
import { Machine } from '../twin/machine.js';
import { isModelled } from '../twin/servers.js';
import type { TrafficSketch } from '../twin/sketch.js';
import { bracketOf } from './bracket.js';
import { meaningOf, TOPOLOGY, valueOf } from './knobs.js';
import { limitAt } from './limit.js';
import type { Forecast } from './plans.js';
import { geometricMean } from './score.js';
import { isInFlight } from './standings.js';

/** What the twin may be missing, as standard deviations of the logarithm of a score. */
const SPREADS = {
  level: 0.25,
  /** For each size of a kind of parallelism, and for each combination of them. */
  size: 0.06,
  layout: 0.05,
  /** For each value of a knob that it knows nothing of, and of one that it simulates. */
  unknown: 0.06,
  known: 0.015,
};
/** Two launches of one config differ by about this. */
export const LAUNCH_SPREAD = 0.06;
/** A twin with a stand-in for the model or the GPU is doubted this many times as much. */
const STAND_IN_DOUBT = 2.5;
/** Its record starts as if this many predictions had been as good as it claimed. */
const BENEFIT_OF_DOUBT = 3;
/** Beyond these, of its predictions and of its fit, it does not choose. */
const MOST_ERROR = 0.4;
const MOST_MISFIT = 0.25;
/** Configs are compared on at most this many of the tuning windows. */
const MOST_WINDOWS = 3;

/** The logarithm of a config's score per GPU is the twin's, plus these terms. */
export interface Estimate {
  config: Config;
  simulated: number;
  terms: Equation['terms'];
  mean: number;
}

/** Null where there is no twin. Confirmations are left out: they judge the search, and must not steer it. */
export function beliefOf(study: Study, trials: Trial[], traffic: TrafficSketch[] = []): Belief | null {
  if (study.spec.load || study.spec.search.concurrency) return null;
  const own = trials.filter((trial) => !isGuideOnly(trial) && trial.purpose !== 'confirmation');
  const twin = fitTwin(
    study,
    own.filter((trial) => !isInFlight(trial)),
    traffic,
  );
  return twin && new Belief(study, own, traffic, twin);
}

/** The twin's scores, corrected by what launches showed beyond it, with the doubt that remains. */
export class Belief {
  /** Its errors are small enough for it to choose configs. */
  readonly isTrusted: boolean;
  private readonly windows: number[];
  private readonly posterior: Posterior;

  constructor(
    private readonly study: Study,
    trials: Trial[],
    private readonly traffic: TrafficSketch[],
    readonly twin: Twin,
  ) {
    const count = Math.min(MOST_WINDOWS, traffic.length);
    this.windows = Array.from({ length: count }, (_, i) => Math.floor((i * traffic.length) / count));
    const limits = trials.flatMap((trial) => {
      const limit = isInFlight(trial) || trial.failure ? null : this.limitShownBy(trial);
      return limit === null ? [] : [{ trial, limit }];
    });
    // The first prediction came from data sheets, and says nothing about the fitted twin.
    const record = limits
      .slice(1)
      .flatMap(({ trial: { predicted }, limit }) =>
        predicted
          ? [{ error: Math.log(predicted.request_rate_per_gpu) - limit, spread: predicted.spread }]
          : [],
      );
    const errs = record.length >= 2 && mean(record.map(({ error }) => Math.abs(error))) > MOST_ERROR;
    this.isTrusted = !errs && (twin.misfit ?? 0) <= MOST_MISFIT;

    const surprise = sum(record.map(({ error, spread }) => (error / Math.hypot(spread, LAUNCH_SPREAD)) ** 2));
    const doubt =
      Math.max(1, Math.sqrt((BENEFIT_OF_DOUBT + surprise) / (BENEFIT_OF_DOUBT + record.length))) *
      (new Machine(study, []).isGeneric ? STAND_IN_DOUBT : 1);
    // A trial in flight is taken to bear the twin out, so that others look elsewhere.
    const pending = trials.filter(isInFlight).map((trial) => ({ trial, limit: null }));
    const equations = [...limits, ...pending].flatMap(
      ({ trial, limit }) => this.equation(trial, limit) ?? [],
    );
    this.posterior = new Posterior(
      equations,
      (name) => doubt * SPREADS[name.split(' ')[0] as keyof typeof SPREADS],
    );
  }

  /** Null if the twin cannot simulate the config, or finds no load that it passes. */
  estimate(config: Config): Estimate | null {
    const simulated = this.simulate(config);
    if (simulated === null) return null;
    const terms = this.termsOf(config);
    return {
      config,
      simulated,
      terms,
      mean: simulated + sum(terms.map(([name]) => this.posterior.mean(name))),
    };
  }

  /** The standard deviation of one estimate less another. */
  spreadBetween(a: Estimate, b?: Estimate): number {
    const weights = new Map(a.terms);
    for (const [name, weight] of b?.terms ?? []) weights.set(name, (weights.get(name) ?? 0) - weight);
    return this.posterior.spread([...weights]);
  }

  /** `aim` is the share of the predicted load to probe first. */
  forecast(estimate: Estimate, aim: number): Forecast {
    const correction = Math.exp(estimate.mean - estimate.simulated);
    return {
      predicted: {
        request_rate_per_gpu: significant(Math.exp(estimate.mean)),
        spread: significant(this.spreadBetween(estimate), 2),
      },
      loads: this.traffic.map(
        (_, i) => aim * correction * (this.twin.predict(estimate.config, i)?.sampling_u ?? 0),
      ),
    };
  }

  private simulate(config: Config): number | null {
    const rates = this.windows.map((i) => this.twin.predict(config, i)?.request_rate_per_gpu ?? 0);
    return rates.includes(0) ? null : Math.log(geometricMean(rates));
  }

  /** A twin fitted to this launch alone tells its limit, even from one probe that failed. The verdicts bound that. */
  private limitShownBy(trial: Trial): number | null {
    const own = fitTwin(this.study, [trial], this.traffic);
    const limits = this.windows.map((i) => {
      const { start_s } = this.study.trace.windows[i]!;
      const index = trial.measurements.findIndex(({ window }) => window.start_s === start_s);
      const { pass, fail } = bracketOf(trial, index);
      const byVerdicts = limitAt(this.study, trial, index);
      if (!byVerdicts) return 0;
      const fitted = own?.predict(trial.config, i)?.request_rate_per_gpu || byVerdicts;
      const [low, high] = [pass?.request_rate ?? 0, fail?.request_rate ?? Infinity];
      return clamp(fitted, low / trial.gpus, high / trial.gpus);
    });
    return limits.includes(0) ? null : Math.log(geometricMean(limits));
  }

  private equation({ config }: Trial, limit: number | null): Equation | null {
    const simulated = this.simulate(config);
    if (simulated === null) return null;
    return {
      terms: this.termsOf(config).map(([name, weight]) => [name, weight / LAUNCH_SPREAD]),
      value: ((limit ?? simulated) - simulated) / LAUNCH_SPREAD,
    };
  }

  private termsOf(config: Config): Equation['terms'] {
    const { study } = this;
    const setting = (knob: Knob): string => `${knob}=${JSON.stringify(valueOf(study, config, knob))}`;
    const knobs = Object.keys(study.space);
    const layout = knobs.filter((knob) => TOPOLOGY.includes(meaningOf(study, knob)));
    const names = knobs.map((knob) => {
      if (meaningOf(study, knob) === 'tensor_parallel') return `size ${setting(knob)}`;
      return `${isModelled(study, knob) ? 'known' : 'unknown'} ${setting(knob)}`;
    });
    return ['level', `layout ${layout.map(setting).join()}`, ...names].map((name) => [name, 1]);
  }
}
