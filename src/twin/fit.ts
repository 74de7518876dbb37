import type { Concept } from '../engines/adapter.js';
import { totalGpus } from '../engines/config.js';
import { hasLimits } from '../slo/limits.js';
import { changesBetween, type Config, type Knob } from '../study/config.js';
import type { Study } from '../study/study.js';
import type { Bottleneck, Trial } from '../study/trial.js';
import { maxBy, significant } from '../support/numbers.js';
import { evidenceOf, type Traffic, usageOf } from './evidence.js';
import { type Blueprint, Machine } from './machine.js';
import type { Layout } from './memory.js';
import { Predictor, viewOf } from './predictor.js';
import { type Evidence, FittedLaw } from './regression.js';
import { isModelled } from './servers.js';
import type { TrafficSketch } from './sketch.js';
import { GROUP_NAMES } from './slowdown.js';
import { mixOf } from './steady-state.js';

/** The highest load that passes the SLO in the twin. Both figures are 0 if none does. */
export interface Prediction {
  request_rate_per_gpu: number;
  sampling_u: number;
  /** What fails just above that load; `unknown` if the top of the load range passes. */
  bottleneck: Bottleneck;
  /** There, the most sequences on one rank and the fullest KV cache. A limit that is not reached changes nothing. */
  peak_sequences: number;
  peak_kv_share: number;
}

const LAYOUT_CONCEPTS = {
  tp: 'tensor_parallel',
  dp: 'data_parallel',
  pp: 'pipeline_parallel',
  expertParallel: 'expert_parallel',
} as const satisfies Record<keyof Layout, Concept>;

/**
 * A simulator of the study's engine, fitted to its probes. `traffic` has a sketch for each of `study.trace.windows`.
 * Null if it has nothing to say: with no traffic or no SLO limit, or an unknown model or GPU and no probes yet.
 */
export function fitTwin(study: Study, trials: Trial[], traffic: TrafficSketch[]): Twin | null {
  const { trace, slo } = study.spec;
  if (traffic.length === 0 || !hasLimits(slo)) return null;
  const machine = new Machine(study, trials);
  const windows = traffic.map((sketch, i) => ({
    sketch,
    mix: mixOf(sketch, trace, study.trace.windows[i]!, slo),
  }));
  const evidence = trials.flatMap((trial) => evidenceOf(study, machine, windows, trial) ?? []);
  if (machine.isGeneric && evidence.length === 0) return null;
  return new Twin(study, machine, windows, evidence, trials);
}

/** Its answers depend only on what it was fitted to, not on the order of the questions. `window` is an index. */
export class Twin {
  /** The relative change in the engine's speed that would explain its errors on the probes. Null with no probes. */
  readonly misfit: number | null;
  private readonly law: FittedLaw;
  private readonly predictors: Predictor[];
  /** The config on which the rough estimate is scaled to a replay. */
  private readonly anchor: Config;
  private readonly biases = new Map<Predictor, number>();

  constructor(
    private readonly study: Study,
    private readonly machine: Machine,
    private readonly traffic: Traffic[],
    private readonly evidence: Evidence[],
    trials: Trial[],
  ) {
    this.law = new FittedLaw(evidence, machine.isGeneric);
    this.misfit = this.law.misfit;
    const seed = trials[0]?.measurements[0]?.seed ?? 0;
    this.predictors = traffic.map((window, i) => new Predictor(study, machine, this.law, window, i, seed));
    this.anchor = maxBy(trials, (trial) => trial.score?.request_rate_per_gpu ?? 0)?.config ?? study.baseline;
  }

  /** A few replays: milliseconds. Null for a config that it cannot simulate, or that has no room for a cache. */
  predict(config: Config, window = 0): Prediction | null {
    const blueprint = this.blueprintOf(config);
    if (!blueprint) return null;
    const predictor = this.predictors[window]!;
    const { samplingU, requestRate, bottleneck, load } = predictor.maxLoad(blueprint, this.bias(predictor));
    return {
      request_rate_per_gpu: significant(requestRate / this.gpus(config)),
      sampling_u: significant(samplingU),
      bottleneck,
      peak_sequences: load.running_peak!,
      peak_kv_share: load.kv_usage_peak!,
    };
  }

  /** `request_rate_per_gpu` by arithmetic alone: microseconds, and only good for choosing what to `predict`. */
  screen(config: Config, window = 0): number | null {
    const blueprint = this.blueprintOf(config);
    const predictor = this.predictors[window]!;
    return blueprint && (this.bias(predictor) * predictor.roughRate(blueprint)) / this.gpus(config);
  }

  /** Equal for configs that it cannot tell apart. */
  viewOf(config: Config): string {
    return viewOf(this.machine.blueprintOf(config) ?? []);
  }

  /** Equal for configs that lay the model out alike. */
  layoutOf(config: Config): string {
    const parts = this.machine.blueprintOf(config) ?? [];
    return parts
      .map(({ replicas, deployment: d }) => [replicas, d.tp, d.dp, d.pp, d.expertParallel])
      .join(' ');
  }

  /** The knobs that differ between two configs and have no effect in the twin. */
  unmodelled(a: Config, b: Config): Knob[] {
    return changesBetween(a, b)
      .map(({ knob }) => knob)
      .filter((knob) => !isModelled(this.study, knob));
  }

  /** The kinds of parallelism in which the config has a size that no probe had. */
  unmeasured(config: Config): Concept[] {
    const measured = this.evidence.flatMap(({ usage }) => [usage.step.layout, usage.token.layout]);
    const parts = this.machine.blueprintOf(config) ?? [];
    return (Object.keys(LAYOUT_CONCEPTS) as (keyof Layout)[])
      .filter((key) =>
        parts.some(({ deployment }) => measured.every((layout) => layout[key] !== deployment[key])),
      )
      .map((key) => LAYOUT_CONCEPTS[key]);
  }

  /** The relative standard error of the config's speed: small near what was measured, large for a new layout. */
  doubt(config: Config): number {
    const blueprint = this.blueprintOf(config);
    if (!blueprint) return Infinity;
    const { mix } = this.traffic[0]!;
    const usage = usageOf(this.machine, blueprint, mix, this.predictors[0]!.roughDecodes(blueprint));
    const groups = GROUP_NAMES.filter((group) =>
      group === 'step' ? mix.output > 1 : !blueprint[0].decodeOnly,
    );
    return Math.max(0, ...groups.map((group) => this.law.doubt(group, usage[group])));
  }

  private blueprintOf(config: Config): Blueprint | null {
    const blueprint = this.machine.blueprintOf(config);
    return blueprint?.every((part) => part.kvTokens > 0) ? blueprint : null;
  }

  private gpus(config: Config): number {
    return totalGpus(this.study.spec.engine.kind, config, this.study);
  }

  private bias(predictor: Predictor): number {
    if (!this.biases.has(predictor)) {
      const anchor = this.blueprintOf(this.anchor);
      const rate = anchor ? predictor.maxLoad(anchor, 1).requestRate : 0;
      this.biases.set(predictor, rate > 0 ? rate / predictor.roughRate(anchor!) : 1);
    }
    return this.biases.get(predictor)!;
  }
}
