import { diagnose } from '../../src/search/diagnose.js';
import { baselinePlan, tuningBounds } from '../../src/search/plans.js';
import type { Probe } from '../../src/study/probe.js';
import { newTrial, type Trial } from '../../src/study/trial.js';
import type { Cache } from './cache.js';
import { type Bisection, nextHalving } from './halvings.js';
import { after, type Run } from './run.js';
import type { Session, World } from './world.js';

/** Peers must be given a range of loads. Theirs ends at this multiple of the optimum, scaled to the config's GPUs. */
const RANGE_OVER_OPTIMUM = 1.5;

export interface Result {
  seconds: number;
  /** Per GPU; 0 if no load passed. */
  score: number;
}

/** Where the peers of one seed measure. They share each config's six halvings, and each is charged for them. */
export class PeerLab {
  constructor(
    readonly world: World,
    readonly seed: number,
    private readonly optimum: number,
    private readonly cache: Cache,
  ) {}

  loadFor(index: number, ratePerGpu: number): number {
    const { requests, replay_s } = this.world.study.trace.windows[0]!;
    return (ratePerGpu * this.world.gpusOf(index) * replay_s) / requests;
  }

  bisection(index: number): Bisection {
    const top = this.loadFor(index, RANGE_OVER_OPTIMUM * this.optimum);
    return { window: tuningBounds(this.world.study), seed: this.seed, range: [0, top] };
  }

  measure(index: number): Result {
    return this.cache.get(`halvings ${this.seed} ${index}`, () => this.resultOf(index, this.halve(index)));
  }

  /** The same measurement with its probes and diagnosis, for a peer that reads them. */
  examine(index: number): Trial {
    const { study, configs } = this.world;
    const { probes, launch, failure } = this.halve(index);
    const plan = baselinePlan({ ...study, baseline: configs[index]! });
    const trial = { ...newTrial(1, plan, new Date(0)), probes, launch, failure };
    const ran = probes.some(isPass) ? 'measured' : 'infeasible';
    const outcome = failure ? (launch ? 'crashed' : 'launch_failed') : ran;
    return { ...trial, outcome, diagnosis: diagnose(study, trial) };
  }

  resultOf(index: number, { seconds, probes }: Pick<Session, 'seconds' | 'probes'>): Result {
    const rate = Math.max(0, ...probes.filter(isPass).map((probe) => probe.request_rate));
    return { seconds, score: rate / this.world.gpusOf(index) };
  }

  private halve(index: number): Session {
    return this.world.run(index, `${this.seed} 0`, (probes) => nextHalving(this.bisection(index), probes));
  }
}

/** A peer's run so far. Its answer is the highest score that it has seen. */
export class Ledger {
  readonly run: Run = { moments: [], answer: null, reported: 0 };
  readonly scores = new Map<number, number>();

  constructor(private readonly lab: PeerLab) {}

  /** A config that is drawn again costs nothing. */
  measure(index: number): number {
    if (!this.scores.has(index)) this.add(index, this.lab.measure(index));
    return this.scores.get(index)!;
  }

  add(index: number, { seconds, score }: Result): void {
    const { run } = this;
    this.scores.set(index, score);
    if (score > run.reported) [run.answer, run.reported] = [index, score];
    run.moments.push(after(run.moments, seconds, this.lab.world.gpusOf(index), run.answer));
  }
}

export function isPass(probe: Probe): boolean {
  return probe.verdict === 'pass';
}
