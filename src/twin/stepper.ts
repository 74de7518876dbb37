import { LongestSteps } from './longest-steps.js';
import type { Rank } from './rank.js';
import type { Batch, StepLaw } from './types.js';

const INSTANT_MS = 1e-4;

/**
 * The clock of ranks that step together. It moves a run at a time: all the steps until the batch next changes. Their
 * times grow evenly with the context, so a run of any length is summed, and cut short, in closed form.
 */
export class Stepper<Owner> {
  /** When the current run ends; Infinity while idle. */
  endMs = Infinity;
  readonly longestSteps = new LongestSteps();
  private startMs = 0;
  private steps = 0;
  private firstStepMs = 0;
  private growthMs = 0;
  private pausedMs = 0;
  private readonly batches: Batch[];

  constructor(
    private readonly ranks: Rank<Owner>[],
    private readonly law: StepLaw,
  ) {
    this.batches = ranks.map((rank) => rank.batch);
  }

  /** Ends every run that is over by then. */
  advanceTo(nowMs: number): void {
    // A run of no steps is a wake-up. It waits until time moves, so that requests that arrive together share a step.
    while (this.endMs < nowMs || (this.endMs === nowMs && this.steps > 0)) {
      const atMs = this.endMs;
      if (this.steps > 0) this.noteGap(atMs);
      for (const rank of this.ranks) rank.complete(this.steps, atMs);
      this.startRun(atMs);
    }
  }

  /** The earliest time at which `advanceTo` does anything. */
  get nextEventMs(): number {
    return this.steps > 0 ? this.endMs : this.endMs + INSTANT_MS;
  }

  /** Has the schedulers look again as soon as the step in progress ends. */
  interrupt(nowMs: number): void {
    if (this.steps === 0) {
      this.startMs = this.endMs = nowMs;
    } else if (this.steps > 1) {
      this.steps = this.stepsDone(nowMs) + 1;
      this.endMs = this.timeAfter(this.steps);
    }
  }

  /** How many steps of the current run have ended. */
  stepsDone(nowMs: number): number {
    if (this.steps <= 1) return 0;
    const elapsed = nowMs - this.startMs;
    const linear = this.firstStepMs - this.growthMs / 2;
    // The root of `timeAfter`, in the form that stays exact as growth nears zero.
    const steps = (2 * elapsed) / (linear + Math.sqrt(linear * linear + 2 * this.growthMs * elapsed));
    return Math.min(this.steps - 1, Math.floor(steps + 1e-9) || 0);
  }

  timeAfter(steps: number): number {
    return this.startMs + steps * (this.firstStepMs + (this.growthMs * (steps - 1)) / 2);
  }

  nextStepEndMs(nowMs: number): number {
    return this.steps === 0 ? this.endMs : this.timeAfter(this.stepsDone(nowMs) + 1);
  }

  /** The last step of a run is its longest. Steps in which decoding paused are part of the next gap. */
  private noteGap(atMs: number): void {
    const gapMs = this.pausedMs + this.firstStepMs + this.growthMs * (this.steps - 1);
    this.pausedMs = this.ranks[0]!.pausesDecoding ? gapMs : 0;
    this.longestSteps.add(gapMs, atMs);
  }

  private startRun(nowMs: number): void {
    let steps = Infinity;
    for (const rank of this.ranks) steps = Math.min(steps, rank.schedule(nowMs));
    this.startMs = nowMs;
    if (steps === Infinity) {
      this.steps = 0;
      this.endMs = Infinity;
      return;
    }
    this.steps = steps;
    this.firstStepMs = this.law(this.batches);
    this.growthMs = 0;
    if (steps > 1) {
      for (const batch of this.batches) batch.contextTokens += (steps - 1) * batch.decodes;
      this.growthMs = (this.law(this.batches) - this.firstStepMs) / (steps - 1);
    }
    this.endMs = this.timeAfter(steps);
  }
}
