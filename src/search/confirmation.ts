import type { Study, WindowFacts } from '../study/study.js';
import type { Goal, Measurement, Trial, TrialPlan } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { hash32 } from '../support/random.js';
import type { Belief } from './belief.js';
import { bracketOf, loadOf } from './bracket.js';
import { contendersOf, expectedGain } from './favourite.js';
import type { Field } from './field.js';
import { leaderOf } from './leader.js';
import { paceOf } from './next-probe.js';
import { gainInterval, isClose } from './noise.js';
import { boundsOf, type Forecast } from './plans.js';
import { ROUGH_REQUESTS, scoredWindows, WIDE_BRACKET } from './score.js';
import { type Entry, isScored } from './standings.js';

/** How many samples a finalist gets where its probes are small. Odd, as the median counts. */
const SAMPLES_IF_SMALL = 3;
const HELD_OUT_WINDOWS = 2;

interface Finalist {
  entry: Entry;
  role: string;
}

/** The next finalist to measure again: on a fresh launch, another sample of the traffic, and held-out windows. */
export function nextConfirmation(field: Field, belief: Belief | null): TrialPlan | null {
  const { study } = field;
  const finalists = finalistsOf(field, belief);
  const next = finalists.find(({ entry }) => !entry.confirmation);
  if (!next) return null;
  const { trial } = next.entry;
  const estimate = belief?.estimate(trial.config);
  const forecast = estimate ? belief?.forecast(estimate, 1) : undefined;
  const samples = Array.from({ length: samplesFor(field, trial, finalists) }, (_, sample) =>
    study.trace.windows.map((window, i) => remeasure(study, trial, window, i, sample, forecast)),
  ).flat();
  // Held-out windows serve only to compare a winner with the baseline.
  const isCompared = field.reference && finalists.some(({ entry }) => entry !== field.reference);
  const heldOut = isCompared
    ? spreadOut(study.trace.held_out).map((window) => onHeldOut(study, window, samples[0]!))
    : [];
  const traffic = `another sample of the traffic${heldOut.length > 0 ? ', also from held-out windows' : ''}`;
  return {
    purpose: 'confirmation',
    reason: `confirms trial ${trial.id}, ${next.role}, on a fresh launch and ${traffic}`,
    config: trial.config,
    gpus: trial.gpus,
    alone: true,
    measurements: [...samples, ...heldOut],
    confirms: trial.id,
    ...(forecast && { predicted: forecast.predicted }),
  };
}

function finalistsOf(field: Field, belief: Belief | null): Finalist[] {
  const { study, reference } = field;
  if (field.candidates.length === 0) return [];
  const [best, rival] = (belief && byBelief(field, belief)) ?? byScore(field);
  const roles: [Entry | undefined, string][] = [
    [best, 'the best so far'],
    [reference, 'the baseline'],
    [rival, 'too close to the best to call'],
    [leaderOf(study, field), 'now ahead of the confirmed scores'],
  ];
  return roles.flatMap(([entry, role]) => (entry ? [{ entry, role }] : []));
}

function byScore({ study, candidates, reference }: Field): [Entry, Entry?] {
  const [incumbent, ...others] = candidates;
  return [
    incumbent!,
    others.find((other) => other !== reference && isClose(study, other.trial, incumbent!.trial)),
  ];
}

/** Null if the twin cannot place the incumbent. */
function byBelief(field: Field, belief: Belief): [Entry, Entry?] | null {
  const contenders = contendersOf(field, belief);
  const [best, ...others] = contenders;
  if (!best || !contenders.some(({ entry }) => entry === field.candidates[0])) return null;
  // A doubt that is half worth a trial of the search is worth settling here, as the answer hangs on it.
  const rival = others.find(
    ({ entry, estimate }) =>
      entry !== field.reference &&
      expectedGain(belief, estimate, best.estimate) >= field.study.spec.search.min_gain / 2,
  );
  return [best.entry, rival?.entry];
}

/** Few requests make a rough score; more samples make up for that, unless the config is far behind anyway. */
function samplesFor({ study, candidates }: Field, trial: Trial, finalists: Finalist[]): number {
  const requestsOf = (one: Trial): number => one.score?.requests ?? one.probes[0]?.requests ?? 0;
  const mostRequests = Math.max(...finalists.map(({ entry }) => requestsOf(entry.trial)));
  const isSmall = requestsOf(trial) < Math.min(ROUGH_REQUESTS, mostRequests / 2);
  const couldWin =
    !isScored(trial) || candidates.every((other) => gainInterval(study, trial, other.trial)[1] >= 1);
  return isSmall && couldWin ? SAMPLES_IF_SMALL : 1;
}

function remeasure(
  study: Study,
  trial: Trial,
  window: WindowFacts,
  index: number,
  sample: number,
  forecast?: Forecast,
): Measurement {
  const { pass, fail } = bracketOf(trial, scoredWindows(trial)[index]?.[0] ?? -1);
  const known = pass ?? fail;
  return {
    window: boundsOf(window),
    seed: freshSeed(study, sample),
    goal: {
      kind: 'find_max',
      ...startOf(pass && loadOf(pass), fail && loadOf(fail), forecast?.loads[index]),
    },
    pace: known ? paceOf(known) : null,
    use: 'tuning',
  };
}

/** The end of a wide bracket is no known load: short steps from there would never reach the limit. */
function startOf(
  pass?: number,
  fail?: number,
  predicted?: number,
): Omit<Goal & { kind: 'find_max' }, 'kind'> {
  if (predicted) return { start_u: significant(predicted) };
  if (pass && fail && fail / pass > WIDE_BRACKET)
    return { start_u: significant(Math.sqrt(pass * fail)), guessed: true };
  return pass ? { start_u: pass, guessed: !fail } : {};
}

/** Starts at the request rate that the config carries on the first tuning window. */
function onHeldOut(study: Study, window: WindowFacts, tuning: Measurement): Measurement {
  const { start_u = 1 } = tuning.goal.kind === 'fixed' ? {} : tuning.goal;
  const rateOf = ({ requests, replay_s }: WindowFacts): number => requests / replay_s;
  const scale = study.spec.search.concurrency ? 1 : rateOf(study.trace.windows[0]!) / rateOf(window);
  return {
    ...tuning,
    window: boundsOf(window),
    goal: { kind: 'find_max', start_u: significant(start_u * scale), guessed: true, coarse: true },
    use: 'held_out',
  };
}

/** The same fresh samples for every finalist. */
function freshSeed({ spec }: Study, sample: number): number {
  return hash32('confirmation', spec.search.seed, sample) >>> 1;
}

/** The first and the last, which differ most. */
function spreadOut(windows: WindowFacts[]): WindowFacts[] {
  return windows.length > HELD_OUT_WINDOWS ? [windows[0]!, windows.at(-1)!] : windows;
}
