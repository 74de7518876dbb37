import type { Config } from '../study/config.js';
import type { Study } from '../study/study.js';
import { newTrial, type Trial } from '../study/trial.js';
import { clamp, mean, sum } from '../support/numbers.js';
import { hash32 } from '../support/random.js';
import { fitTwin, type Twin } from '../twin/fit.js';
import type { TrafficSketch } from '../twin/sketch.js';
import { bracketOf } from './bracket.js';
import { limitAt } from './limit.js';
import { baselinePlan } from './plans.js';
import { geometricMean } from './score.js';

/** Configs are compared on at most this many of the tuning windows. */
const MOST_WINDOWS = 3;
/** A config is simulated on as many samples of the traffic as hold this many requests, up to a limit. */
const TYPICAL = { requests: 2000, mostSamples: 5 };
/** A sample on which no load passes counts as this share of the best one. */
const FLOOR = 0.25;

/** The twin's word on a config, over the tuning windows. Scores are logarithms, per GPU, and null where no load passes. */
export class Simulation {
  private readonly windows: number[];
  private readonly twins = new Map<number, Twin | null>();

  constructor(
    private readonly study: Study,
    private readonly trials: Trial[],
    private readonly traffic: TrafficSketch[],
  ) {
    const count = Math.min(MOST_WINDOWS, traffic.length);
    this.windows = Array.from({ length: count }, (_, i) => Math.floor((i * traffic.length) / count));
  }

  /** It replays the sample of its first trial, so one that has no probes goes in front to choose the sample. */
  twinOn(seed = this.study.spec.search.seed): Twin | null {
    if (!this.twins.has(seed)) {
      const plan = baselinePlan(this.study);
      const first = newTrial(0, { ...plan, measurements: [{ ...plan.measurements[0]!, seed }] }, new Date(0));
      this.twins.set(seed, fitTwin(this.study, [first, ...this.trials], this.traffic));
    }
    return this.twins.get(seed)!;
  }

  scoreOn(config: Config, seed?: number): number | null {
    const rates = this.windows.map((i) => this.twinOn(seed)?.predict(config, i)?.request_rate_per_gpu ?? 0);
    return rates.includes(0) ? null : Math.log(geometricMean(rates));
  }

  /** On several samples, the search's own first: on a small one, a few long prompts can decide between two configs. */
  scoresOf(config: Config): number[] {
    const requests =
      (this.twinOn()?.predict(config)?.sampling_u ?? 0) * this.study.trace.windows[0]!.requests;
    const count = clamp(
      Math.round(TYPICAL.requests / requests / this.windows.length),
      1,
      TYPICAL.mostSamples,
    );
    const { seed } = this.study.spec.search;
    const seeds = Array.from({ length: count }, (_, i) =>
      i === 0 ? seed : hash32('typical', seed, i) >>> 1,
    );
    return this.scoresOn(config, seeds);
  }

  /** Empty if no load passes on any of them. */
  scoresOn(config: Config, seeds: number[]): number[] {
    const rates = seeds.map((one) => Math.exp(this.scoreOn(config, one) ?? -Infinity));
    const floor = FLOOR * Math.max(...rates);
    return floor > 0 ? rates.map((rate) => Math.log(Math.max(rate, floor))) : [];
  }

  /** The highest passing `sampling_u` on each tuning window; 0 for none. */
  loadsOn(config: Config, seed?: number): number[] {
    return this.traffic.map((_, i) => this.twinOn(seed)?.predict(config, i)?.sampling_u ?? 0);
  }

  /** A twin fitted to one launch alone tells its limit, even from a single probe that failed. The verdicts bound that. */
  scoreShownBy(trial: Trial): number | null {
    const own = fitTwin(this.study, [trial], this.traffic);
    const limits = this.windows.map((i) => {
      const { start_s } = this.study.trace.windows[i]!;
      const index = trial.measurements.findIndex(({ window }) => window.start_s === start_s);
      const { pass, fail } = bracketOf(trial, index);
      const byVerdicts = limitAt(this.study, trial, index);
      if (!byVerdicts) return 0;
      const fitted = own?.predict(trial.config, i)?.request_rate_per_gpu || byVerdicts;
      return clamp(
        fitted,
        (pass?.request_rate ?? 0) / trial.gpus,
        (fail?.request_rate ?? Infinity) / trial.gpus,
      );
    });
    return limits.includes(0) ? null : Math.log(geometricMean(limits));
  }
}

/** The standard deviation of the scores of several samples. */
export function scatterOf(scores: number[]): number {
  return Math.sqrt(sum(scores.map((score) => (score - mean(scores)) ** 2)) / Math.max(1, scores.length - 1));
}
