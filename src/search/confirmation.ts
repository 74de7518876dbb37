import type { Study, WindowFacts } from '../study/study.js';
import type { Aim, Measurement, Trial, TrialPlan } from '../study/trial.js';
import { quantile, significant, sum } from '../support/numbers.js';
import { hash32 } from '../support/random.js';
import type { Belief } from './belief.js';
import { bracketOf, loadOf } from './bracket.js';
import type { Field } from './field.js';
import { type Finalist, finalistsOf, nextRepeat } from './finalists.js';
import { limitAt } from './limit.js';
import { paceOf } from './next-probe.js';
import { gainInterval } from './noise.js';
import { boundsOf, COARSE_AIM } from './plans.js';
import { ROUGH_REQUESTS, scoredWindows, WIDE_BRACKET } from './score.js';
import { scatterOf } from './simulation.js';
import { isScored } from './standings.js';

/** How many samples a finalist gets where its probes are much smaller than another's. Odd, as the median counts. */
const SAMPLES_IF_SMALL = 3;
/** The twin picks the most typical of this many fresh samples. */
const FRESH_SAMPLES = 9;
const HELD_OUT_WINDOWS = 2;

/** The next finalist to measure again: on a fresh launch, another sample of the traffic, and held-out windows. */
export function nextConfirmation(field: Field, belief: Belief | null): TrialPlan | null {
  const { study, reference } = field;
  const finalists = finalistsOf(field, belief);
  const next = finalists.find(({ entry }) => !entry.confirmation) ?? nextRepeat(field);
  if (!next) return null;
  const { trial, confirmation, repeats = [] } = next.entry;
  const round = confirmation ? 1 + repeats.length : 0;
  const estimate = belief?.estimate(trial.config);
  const seeds = freshSeeds(study, finalists, belief);
  const scatter = significant(scatterOf(belief?.simulation.scoresOn(trial.config, seeds) ?? []), 2);
  const samples = seeds
    .slice(round, round + (round > 0 ? 1 : samplesFor(field, trial, finalists)))
    .flatMap((seed) => remeasure(study, trial, seed, estimate ? belief?.forecast(estimate, seed).loads : []));
  // Held-out windows serve only to compare a winner with the baseline.
  const isCompared = round === 0 && reference && finalists.some(({ entry }) => entry !== reference);
  const heldOut = isCompared ? onHeldOut(field, samples[0]!) : [];
  const traffic = `another sample of the traffic${heldOut.length > 0 ? ', also from held-out windows' : ''}`;
  return {
    purpose: 'confirmation',
    reason: `confirms trial ${trial.id}, ${next.role}, on a fresh launch and ${traffic}`,
    config: trial.config,
    gpus: trial.gpus,
    alone: true,
    measurements: [...samples, ...heldOut],
    confirms: trial.id,
    ...(belief && estimate && { predicted: { ...belief.prediction(estimate), scatter } }),
  };
}

/** The same for every finalist. First come those on which the twin finds the best config and the baseline least lucky. */
function freshSeeds({ spec }: Study, finalists: Finalist[], belief: Belief | null): number[] {
  const seeds = Array.from(
    { length: FRESH_SAMPLES },
    (_, i) => hash32('confirmation', spec.search.seed, i) >>> 1,
  );
  if (!belief) return seeds;
  const lucks = finalists.slice(0, 2).map(({ entry }) => {
    const scores = belief.simulation.scoresOn(entry.trial.config, seeds);
    const median = quantile(Float64Array.from(scores).sort(), 0.5);
    return scores.map((score) => Math.abs(score - median));
  });
  const luckOf = (seed: number): number => sum(lucks.map((luck) => luck[seeds.indexOf(seed)] ?? 0));
  return seeds.toSorted((a, b) => luckOf(a) - luckOf(b));
}

/** Fewer GPUs carry fewer requests in a window; more samples make up for that, unless it is far behind anyway. */
function samplesFor({ study, candidates }: Field, trial: Trial, finalists: Finalist[]): number {
  const requestsOf = (one: Trial): number => one.score?.requests ?? one.probes[0]?.requests ?? 0;
  const mostRequests = Math.max(...finalists.map(({ entry }) => requestsOf(entry.trial)));
  const isSmall = requestsOf(trial) < Math.min(ROUGH_REQUESTS, mostRequests / 2);
  const couldWin =
    !isScored(trial) || candidates.every((other) => gainInterval(study, trial, other.trial)[1] >= 1);
  return isSmall && couldWin ? SAMPLES_IF_SMALL : 1;
}

function remeasure(study: Study, trial: Trial, seed: number, predicted: number[] = []): Measurement[] {
  return study.trace.windows.map((window, i) => {
    const { pass, fail } = bracketOf(trial, scoredWindows(trial)[i]?.[0] ?? -1);
    const known = pass ?? fail;
    return {
      window: boundsOf(window),
      seed,
      goal: { kind: 'find_max', ...aimAt(pass && loadOf(pass), fail && loadOf(fail), predicted[i]) },
      pace: known ? paceOf(known) : null,
      use: 'tuning',
    };
  });
}

/** The end of a wide bracket is no known load: short steps from there would never reach the limit. */
function aimAt(pass?: number, fail?: number, predicted?: number): Aim {
  if (predicted) return { start_u: significant(predicted) };
  if (pass && fail && fail / pass > WIDE_BRACKET)
    return { start_u: significant(Math.sqrt(pass * fail)), guessed: true };
  return pass ? { start_u: pass, guessed: !fail } : {};
}

/** The first and the last, which differ most. Each starts as much harder or easier as an earlier finalist found it. */
function onHeldOut({ study, trials }: Field, tuning: Measurement): Measurement[] {
  const { windows, held_out } = study.trace;
  const chosen = held_out.length > HELD_OUT_WINDOWS ? [held_out[0]!, held_out.at(-1)!] : held_out;
  const earlier = trials.findLast((trial) => trial.purpose === 'confirmation' && isScored(trial));
  const { start_u = 1 } = tuning.goal.kind === 'fixed' ? {} : tuning.goal;
  const rateOf = ({ requests, replay_s }: WindowFacts): number => requests / replay_s;
  return chosen.map((window) => {
    const index = earlier?.measurements.findIndex((other) => other.window.start_s === window.start_s) ?? -1;
    const [there, here] = [index, 0].map((i) => earlier && limitAt(study, earlier, i));
    const scale = ((there && here ? there / here : 1) * rateOf(windows[0]!)) / rateOf(window);
    const start = study.spec.search.concurrency ? start_u : significant(COARSE_AIM * start_u * scale);
    return {
      ...tuning,
      window: boundsOf(window),
      goal: { kind: 'find_max', start_u: start, guessed: true, coarse: true },
      use: 'held_out',
    };
  });
}
