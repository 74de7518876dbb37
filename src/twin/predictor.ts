import { loadRange } from '../search/load-range.js';
import type { EngineLoad, Pace } from '../study/probe.js';
import type { Study } from '../study/study.js';
import type { Bottleneck } from '../study/trial.js';
import type { Traffic } from './evidence.js';
import type { Blueprint, Machine, Part } from './machine.js';
import { maxLoad } from './max-load.js';
import { play, type Strain, strainOf } from './outcome.js';
import type { FittedLaw } from './regression.js';
import { SteadyState } from './steady-state.js';
import { replayOf } from './workloads.js';

/** A KV cache this full has no room for the next request. */
const FULL_KV = 0.95;

interface Outcome extends Strain {
  load: EngineLoad;
}

export interface MaxLoad {
  samplingU: number;
  requestRate: number;
  bottleneck: Bottleneck;
  /** Just above that load. */
  load: EngineLoad;
}

/** The highest passing loads of one window, under one fitted law. */
export class Predictor {
  private readonly ratePerLoad: number;
  private readonly range: { bottom: number; top: number };
  private readonly known = new Map<string, MaxLoad>();
  /** Replays in which no request waited for a slot, by all else that they depend on. */
  private readonly unbounded = new Map<string, Outcome>();

  constructor(
    private readonly study: Study,
    private readonly machine: Machine,
    private readonly law: FittedLaw,
    private readonly traffic: Traffic,
    window: number,
    private readonly seed: number,
  ) {
    const facts = study.trace.windows[window]!;
    this.ratePerLoad = facts.requests / facts.replay_s;
    this.range = loadRange(study.spec, facts);
  }

  /** Requests a second, by arithmetic alone. */
  roughRate(blueprint: Blueprint): number {
    return Math.min(...this.steadyStates(blueprint).map((state) => state.capacity(this.study.spec.slo)));
  }

  /** The sequences that run at that rate, on all ranks. */
  roughDecodes(blueprint: Blueprint): number {
    const rate = this.roughRate(blueprint);
    return (rate * this.traffic.mix.output * this.steadyStates(blueprint).at(-1)!.pace(rate).tpot_ms) / 1000;
  }

  /** The search starts at `bias` times the rough rate. */
  maxLoad(blueprint: Blueprint, bias: number): MaxLoad {
    const key = viewOf(blueprint);
    let found = this.known.get(key);
    if (!found) this.known.set(key, (found = this.search(blueprint, bias)));
    return found;
  }

  private search(blueprint: Blueprint, bias: number): MaxLoad {
    const { slo, trace } = this.study.spec;
    const engine = this.machine.engine(blueprint, (part) => this.law.coefficients(part.deployment));
    const back = blueprint.at(-1)!;
    const state = this.steadyStates(blueprint).at(-1)!;
    const slots = back.deployment.maxSequences;
    const apartFromSlots = viewOf([
      ...blueprint.slice(0, -1),
      { ...back, deployment: { ...back.deployment, maxSequences: 0 } },
    ]);
    const outcomeAt = (samplingU: number): Outcome => {
      const pace = rounded(state.pace(samplingU * this.ratePerLoad), slo.tpot_ms);
      const key = `${apartFromSlots} ${samplingU} ${pace.ttft_ms} ${pace.tpot_ms}`;
      const earlier = this.unbounded.get(key);
      if (earlier && earlier.load.running_peak! < slots) return earlier;
      const played = play(
        engine,
        replayOf(this.traffic.sketch, trace, { samplingU, seed: this.seed, pace }),
        slo,
      );
      const outcome = { ...strainOf(played, slo), load: played.load };
      if (outcome.load.running_peak! < slots) this.unbounded.set(key, outcome);
      return outcome;
    };
    const { samplingU, outcome } = maxLoad(
      outcomeAt,
      (bias * this.roughRate(blueprint)) / this.ratePerLoad,
      this.range,
    );
    return {
      samplingU,
      requestRate: samplingU * this.ratePerLoad * outcome.sentShare,
      bottleneck: bottleneckOf(outcome, blueprint),
      load: outcome.load,
    };
  }

  private steadyStates(blueprint: Blueprint): SteadyState[] {
    const { mix } = this.traffic;
    return blueprint.map((part, i) => {
      const engine = this.machine.partEngine(part, this.law.coefficients(part.deployment));
      return new SteadyState(engine, i < blueprint.length - 1 ? { ...mix, output: 1 } : mix);
    });
  }
}

/** A memory fraction matters only through the size of the cache. */
export function viewOf(parts: Part[]): string {
  const words = parts.map(({ deployment: d, replicas, kvTokens, maxContext, prefixCache }) =>
    [
      replicas,
      d.tp,
      d.dp,
      d.pp,
      d.expertParallel,
      d.maxSequences,
      d.maxBatchedTokens,
      d.kvElementBytes,
      kvTokens,
      maxContext,
      prefixCache,
    ].join(),
  );
  return words.join(' ');
}

/** The lead-in needs only a rough pace, and replays at one pace share a plan. */
function rounded({ ttft_ms, tpot_ms }: Pace, tpotLimitMs = Infinity): Pace {
  const onLadder = (value: number, ratio: number): number =>
    ratio ** Math.round(Math.log(value) / Math.log(ratio));
  return { ttft_ms: onLadder(ttft_ms, 4), tpot_ms: Math.min(onLadder(tpot_ms, 1.25), tpotLimitMs) };
}

function bottleneckOf({ strain, byWaiting, load }: Outcome, blueprint: Blueprint): Bottleneck {
  if (strain <= 1) return 'unknown';
  if (!byWaiting) return load.preemptions! > 0 ? 'kv_memory' : 'decode_tpot';
  if (load.preemptions! > 0 || load.kv_usage_peak! >= FULL_KV) return 'kv_memory';
  const slotsWereFull = load.running_peak! >= blueprint.at(-1)!.deployment.maxSequences;
  return slotsWereFull || blueprint[0].decodeOnly ? 'admission' : 'ttft_prefill';
}
