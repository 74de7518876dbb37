import { judge } from '../../src/slo/judge.js';
import { maxBy, mean } from '../../src/support/numbers.js';
import { simulateProbe } from '../../src/twin/replay.js';
import { planWorkload } from '../../src/workload/plan.js';
import type { PlannedRequest, Workload } from '../../src/workload/types.js';
import type { Cache } from './cache.js';
import { type Engine, trueEngine } from './true-engine.js';
import type { World } from './world.js';

const HOUR_MS = 3_600_000;
const SAMPLES = [0, 1];
/** Rates per GPU are whole powers of this, called rungs, so that configs share their workloads. */
const RUNG = 1.01;
const FIRST_STRIDE = 16;
/** A config that cannot carry this many requests in an hour scores 0. */
const FEWEST_REQUESTS = 60;
const KEPT_WORKLOADS = 24;

/** What each config sustains for an hour at its usual speed, per GPU, averaged over samples of the traffic. */
export class Truth {
  readonly best: number;
  readonly optimum: number;
  /** For each sample, the rung of the best config so far, from which the others are searched. */
  private starts: number[];
  private readonly workloads = new Map<string, Workload>();

  constructor(
    readonly world: World,
    private readonly cache: Cache,
  ) {
    const { requests, replay_s } = world.study.trace.windows[0]!;
    this.starts = SAMPLES.map(() => rungOf(requests / replay_s / 32));
    this.best = cache.get('best', () => this.findBest());
    this.starts = this.rungsOf(this.best) as number[];
    this.optimum = this.scoreOf(this.best);
  }

  scoreOf(index: number): number {
    return mean(this.rungsOf(index).map((rung) => (rung === null ? 0 : RUNG ** rung)));
  }

  /** Every config is tried. One that fails a rung above the best so far in every sample cannot have a higher mean. */
  private findBest(): number {
    let best: number | undefined;
    for (const index of this.world.configs.keys()) {
      const engine = this.engineOf(index);
      if (!engine) continue;
      if (best !== undefined && !SAMPLES.some((i) => this.passes(engine, index, i, this.starts[i]! + 1)))
        continue;
      if (this.rungsOf(index).includes(null)) continue;
      best = maxBy([best ?? index, index], (one) => this.scoreOf(one))!;
      this.starts = this.rungsOf(best) as number[];
    }
    if (best === undefined) throw new Error(`no config of ${this.world.scenario.name} meets its SLO`);
    return best;
  }

  private rungsOf(index: number): (number | null)[] {
    return this.cache.get(`rungs ${index}`, () => {
      const engine = this.engineOf(index);
      return SAMPLES.map((sample) => engine && this.highestRung(engine, index, sample));
    });
  }

  private highestRung(engine: Engine, index: number, sample: number): number | null {
    const lowest = rungOf(FEWEST_REQUESTS / (HOUR_MS / 1000) / this.world.gpusOf(index));
    let [pass, fail] = [-Infinity, Infinity];
    for (let rung = this.starts[sample]! + 1, stride = FIRST_STRIDE; fail - pass > 1; stride *= 2) {
      if (this.passes(engine, index, sample, rung)) pass = rung;
      else fail = rung;
      if (fail <= lowest) return null;
      if (fail === Infinity) rung += stride;
      else rung = pass === -Infinity ? Math.max(lowest, rung - stride) : Math.floor((pass + fail) / 2);
    }
    return pass;
  }

  private passes(engine: Engine, index: number, sample: number, rung: number): boolean {
    const { slo } = this.world.study.spec;
    const workload = this.hourAt(RUNG ** rung * this.world.gpusOf(index), sample);
    return judge(simulateProbe(engine, workload, slo, 'hopeless').tally, slo).verdict === 'pass';
  }

  /** The tuning window over and over, each time another sample of it, after one round that is not judged. */
  private hourAt(rate: number, sample: number): Workload {
    const key = `${rate} ${sample}`;
    const known = this.workloads.get(key);
    if (known) return known;
    const { study, windows } = this.world;
    const facts = study.trace.windows[0]!;
    const roundMs = 1000 * facts.replay_s;
    const samplingU = (rate * facts.replay_s) / facts.requests;
    const rounds = Array.from({ length: Math.round(HOUR_MS / roundMs) + 1 }, (_, round) => {
      const options = { ...study.spec.trace, samplingU, seed: 1000 + 100 * sample + round, pace: null };
      const { requests, blockTokens } = planWorkload(windows.get(facts.start_s)!, options);
      for (const request of requests) {
        request.dueMs += round * roundMs;
        request.family += round * Math.ceil(samplingU);
        request.judged = round > 0;
      }
      return { requests, blockTokens };
    });
    const requests = ([] as PlannedRequest[]).concat(...rounds.map((round) => round.requests));
    const workload = {
      ...rounds[0]!,
      requests,
      windowStartMs: roundMs,
      windowMs: (rounds.length - 1) * roundMs,
    };
    if (this.workloads.size >= KEPT_WORKLOADS) this.workloads.clear();
    this.workloads.set(key, workload);
    return workload;
  }

  private engineOf(index: number): Engine | null {
    const fate = trueEngine(this.world.study, this.world.configs[index]!, 1);
    return 'refusal' in fate || fate.crash ? null : fate.engine;
  }
}

function rungOf(ratePerGpu: number): number {
  return Math.round(Math.log(ratePerGpu) / Math.log(RUNG));
}
