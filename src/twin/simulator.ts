import { Rank } from './rank.js';
import { type Listener, Sequence } from './sequence.js';
import { Stepper } from './stepper.js';
import type { SimulatedEngine, SimulatedRequest } from './types.js';

export type { Batch, SchedulerSettings, SimulatedEngine, StepLaw } from './types.js';

/** vLLM's load balancer counts a waiting request as this many running ones. */
const WAITING_WEIGHT = 4;

/** An engine with continuous batching, on a clock that the caller moves. Its cost goes with events, not with tokens. */
export class Simulator<Owner> {
  readonly ranks: Rank<Owner>[];
  /** The longest request, prompt and output together, that it can serve. */
  readonly maxContext: number;
  private nowMs = 0;
  private readonly steppers: Stepper<Owner>[];
  private readonly ranksPerStepper: number;
  private nextRank = 0;

  /** `blockTokens` is the number of tokens that each entry of a request's `blocks` stands for. */
  constructor({ settings, law }: SimulatedEngine, blockTokens: number, listener: Listener<Owner>) {
    const length = settings.ranks * (settings.replicas ?? 1);
    const size = settings.lockstep ? settings.ranks : 1;
    this.ranks = Array.from({ length }, () => new Rank(settings, blockTokens, listener));
    this.ranksPerStepper = size;
    this.steppers = Array.from(
      { length: length / size },
      (_, group) => new Stepper(this.ranks.slice(group * size, (group + 1) * size), law),
    );
    this.maxContext = Math.min(settings.maxContext, settings.kvTokens - settings.kvTokensPerSequence);
  }

  advanceTo(nowMs: number): void {
    this.nowMs = nowMs;
    for (const stepper of this.steppers) stepper.advanceTo(nowMs);
  }

  /** A request arrives now. Null if it is longer than `maxContext`. */
  submit(request: SimulatedRequest, owner: Owner): Sequence<Owner> | null {
    if (request.inputTokens + request.outputTokens > this.maxContext) return null;
    const sequence = new Sequence(request, owner, this.leastLoadedRank(), this.nowMs);
    this.ranks[sequence.rank]!.enqueue(sequence);
    this.stepperOf(sequence.rank).interrupt(this.nowMs);
    return sequence;
  }

  abort(sequence: Sequence<Owner>): void {
    if (sequence.state === 'ended') return;
    this.ranks[sequence.rank]!.abort(sequence);
    this.stepperOf(sequence.rank).interrupt(this.nowMs);
  }

  /** Its output tokens so far. */
  madeTokens(sequence: Sequence<Owner>): number {
    if (sequence.state !== 'decoding') return sequence.madeTokens;
    return sequence.request.outputTokens - (sequence.lastStep - this.stepCount(sequence.rank));
  }

  /** When it made its latest token; NaN before the first. */
  madeAtMs(sequence: Sequence<Owner>): number {
    if (sequence.state !== 'decoding') return sequence.madeAtMs;
    const stepper = this.stepperOf(sequence.rank);
    return stepper.timeAfter(stepper.stepsDone(this.nowMs));
  }

  /** The tokens that a rank's running sequences hold now. */
  usedKvTokens(rank: number): number {
    const { cache, batch } = this.ranks[rank]!;
    return cache.usedTokens + batch.decodes * this.stepperOf(rank).stepsDone(this.nowMs);
  }

  stepCount(rank: number): number {
    return this.ranks[rank]!.steps + this.stepperOf(rank).stepsDone(this.nowMs);
  }

  /** When the next tokens can appear; Infinity while idle. */
  nextStepEndMs(): number {
    return Math.min(...this.steppers.map((stepper) => stepper.nextStepEndMs(this.nowMs)));
  }

  /** No request starts or ends before this. */
  nextEventMs(): number {
    let nextMs = Infinity;
    for (const stepper of this.steppers) nextMs = Math.min(nextMs, stepper.nextEventMs);
    return nextMs;
  }

  /** The longest gap between its tokens, of which the first came at `firstTokenMs`. */
  longestGapMs(sequence: Sequence<Owner>, firstTokenMs: number): number {
    return Math.max(sequence.longestPauseMs, this.stepperOf(sequence.rank).longestSteps.since(firstTokenMs));
  }

  private stepperOf(rank: number): Stepper<Owner> {
    return this.steppers[Math.floor(rank / this.ranksPerStepper)]!;
  }

  /** Ties go round, so that an idle engine uses all its ranks. */
  private leastLoadedRank(): number {
    let best = 0;
    let bestLoad = Infinity;
    for (let i = 0; i < this.ranks.length; i++) {
      const index = (this.nextRank + i) % this.ranks.length;
      const rank = this.ranks[index]!;
      const load = WAITING_WEIGHT * rank.waitingCount + rank.runningCount;
      if (load < bestLoad) [best, bestLoad] = [index, load];
    }
    this.nextRank = best + 1;
    return best;
  }
}
