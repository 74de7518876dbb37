import { ttftLimitMs } from '../slo/limits.js';
import type { Slo } from '../spec/schema.js';
import type { Pace } from '../study/probe.js';
import type { WindowFacts } from '../study/study.js';
import { clamp, mean, quantile, sum } from '../support/numbers.js';
import { replayedLengths, type ReplaySettings } from '../workload/settings.js';
import type { TrafficSketch } from './sketch.js';
import type { Batch, SimulatedEngine } from './types.js';

// An engine under an even flow of average requests: arithmetic in place of a replay, far cheaper, and rough.

/** The slowest replies are this much slower than the average one, and the fullest batches this much fuller. */
const PEAK = 1.15;
/** The longest waits in a queue, as a multiple of the mean wait. */
const WAIT_TAIL = 3;
const HALVINGS = 12;

/** The moments of a window's lengths that costs depend on. */
export interface Mix {
  input: number;
  output: number;
  /** The mean prompt, with each weighted by its own length. */
  weightedInput: number;
  /** The mean context of a decoding sequence. Long replies stay longer, and so count for more. */
  context: number;
  /** Its standard deviation. */
  contextSpread: number;
  /** The prompt and the reply at the SLO's pass rate. */
  longInput: number;
  longOutput: number;
  reuse: number;
}

export function mixOf(sketch: TrafficSketch, settings: ReplaySettings, facts: WindowFacts, slo: Slo): Mix {
  const lengths = sketch.input_tokens.map((inputTokens, i) =>
    replayedLengths(
      { atS: 0, conversation: 0, inputTokens, outputTokens: sketch.output_tokens[i]! },
      settings,
    ),
  );
  const [inputs, outputs] = [lengths.map((one) => one.inputTokens), lengths.map((one) => one.outputTokens)];
  const overDecodes = (power: number): number =>
    sum(outputs.map((tokens, i) => tokens * (inputs[i]! + tokens / 2) ** power)) / sum(outputs);
  return {
    input: mean(inputs),
    output: mean(outputs),
    weightedInput: sum(inputs.map((tokens) => tokens * tokens)) / sum(inputs),
    context: overDecodes(1),
    contextSpread: Math.sqrt(Math.max(0, overDecodes(2) - overDecodes(1) ** 2)),
    longInput: quantile(Float64Array.from(inputs).sort(), slo.pass_rate),
    longOutput: quantile(Float64Array.from(outputs).sort(), slo.pass_rate),
    reuse: facts.prefix_reuse,
  };
}

export function decodeBatch(mix: Mix, decodes: number): Batch {
  return { decodes, contextTokens: decodes * mix.context, prefillTokens: 0, prefillPairs: 0 };
}

export function prefillBatch(mix: Mix, prefillTokens: number): Batch {
  return {
    decodes: 0,
    contextTokens: 0,
    prefillTokens,
    prefillPairs: (prefillTokens * mix.weightedInput) / 2,
  };
}

export class SteadyState {
  readonly ranks: number;
  /** The most sequences that one rank can run. */
  readonly mostDecodes: number;
  /** What one prompt takes of a rank's time: when all ranks have prompts, and when others wait for it in lockstep. */
  private readonly promptMs: { busy: number; alone: number };
  /** The ranks that step together. */
  private readonly group: number;
  private readonly freshShare: number;

  constructor(
    private readonly engine: SimulatedEngine,
    private readonly mix: Mix,
  ) {
    const { ranks, replicas = 1, maxSequences, maxBatchedTokens, kvTokens, ...settings } = engine.settings;
    this.ranks = ranks * replicas;
    // The load balancer does not know which rank holds a prefix.
    const reuse = settings.prefixCache ? mix.reuse / Math.sqrt(this.ranks) : 0;
    this.freshShare = settings.decodeOnly ? 0 : 1 - reuse;
    // Contexts vary, so a cache is often full with fewer sequences than fit on average.
    const fitting = kvTokens / (mix.context + settings.kvTokensPerSequence);
    this.mostDecodes = Math.min(
      maxSequences,
      maxBatchedTokens,
      Math.max(fitting / 4, fitting - (Math.sqrt(fitting) * mix.contextSpread) / mix.context),
    );
    const tokens = Math.min(maxBatchedTokens, mix.weightedInput, maxSequences * mix.input);
    const steps = (this.freshShare * mix.input) / tokens;
    const batch = prefillBatch(mix, tokens);
    this.group = settings.lockstep ? ranks : 1;
    this.promptMs = { busy: steps * this.stepMs(batch), alone: steps * this.group * engine.law([batch]) };
  }

  /** About the most requests a second that meet the SLO. */
  capacity(slo: Slo): number {
    const limitMs = Math.min(
      slo.tpot_ms ?? Infinity,
      slo.max_stall_ms ?? Infinity,
      (slo.e2e_ms ?? Infinity) / this.mix.longOutput,
    );
    const decodes = largest(this.mostDecodes / PEAK, (count) => PEAK * this.tpotMs(count) <= limitMs);
    const ttftLimit = ttftLimitMs(slo, this.mix.longInput) ?? slo.e2e_ms ?? Infinity;
    const slackMs = Math.max(ttftLimit - this.aloneMs(this.mix.longInput), 0.01 * ttftLimit);
    // A queue's mean wait is half a prompt's time for each unit of busy over idle. More ranks share out the luck.
    const waitMs = (WAIT_TAIL * this.aloneMs(this.mix.weightedInput)) / 2 / (this.ranks / this.group);
    const byPrefill = 1 / (1 + waitMs / slackMs) / this.promptMs.busy;
    return 1000 * this.ranks * Math.min(this.perMs(Math.max(decodes, 0.01)), byPrefill);
  }

  /** The pace of replies at this many requests a second. */
  pace(rate: number): Pace {
    const decodes = largest(this.mostDecodes, (count) => 1000 * this.ranks * this.perMs(count) <= rate);
    const tpot_ms = this.mix.output > 1 ? this.tpotMs(decodes) : this.decodeStepMs(1);
    return { ttft_ms: this.aloneMs(this.mix.input) + tpot_ms, tpot_ms };
  }

  /** With this many sequences decoding, each of which makes way for a new prompt as it ends. */
  tpotMs(decodes: number): number {
    if (this.mix.output <= 1) return 0;
    return this.decodeStepMs(Math.max(1, decodes)) + (decodes * this.promptMs.alone) / this.mix.output;
  }

  /** The TTFT of a prompt on an idle engine. */
  aloneMs(inputTokens: number): number {
    const tokens = Math.max(1, this.freshShare * inputTokens);
    const steps = Math.ceil(tokens / this.engine.settings.maxBatchedTokens);
    return steps * this.engine.law([prefillBatch(this.mix, tokens / steps)]);
  }

  /** Little's law, for one rank. */
  private perMs(decodes: number): number {
    return this.mix.output > 1 ? decodes / (this.mix.output * this.tpotMs(decodes)) : Infinity;
  }

  private decodeStepMs(decodes: number): number {
    const batch = decodeBatch(this.mix, decodes);
    // Ranks in lockstep wait for the one that drew the longest contexts.
    batch.contextTokens += Math.sqrt(2 * Math.log(this.group) * decodes) * this.mix.contextSpread;
    return this.stepMs(batch);
  }

  private stepMs(batch: Batch): number {
    return this.engine.law(new Array<Batch>(this.group).fill(batch));
  }
}

/** The largest value up to `most` for which a condition holds that holds for all smaller ones. */
function largest(most: number, holds: (value: number) => boolean): number {
  if (holds(most)) return most;
  let [low, high] = [clamp(most, 0, 0.01), most];
  for (let i = 0; i < HALVINGS; i++) {
    const middle = Math.sqrt(low * high);
    if (holds(middle)) low = middle;
    else high = middle;
  }
  return low;
}
