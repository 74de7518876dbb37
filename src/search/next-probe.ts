import type { Pace, Probe, ProbePlan } from '../study/probe.js';
import type { Measurement, Trial } from '../study/trial.js';
import { bracketOf, loadOf } from './bracket.js';
import { factsOf, loadForRate, type ProbeContext, searchedRange } from './load-range.js';
import { type LoadSearch, nextLoad } from './load-search.js';

/** A challenger must beat the incumbent's score by this factor. */
export const RACE_MARGIN = 1.03;
/** A measurement gives up after this many void probes. */
export const MAX_VOIDS = 5;
/** A held-out window only has to show which of two configs is ahead. */
const HELD_OUT_PROBES = 3;

type Probed = Pick<Trial, 'measurements' | 'probes' | 'gpus'>;
type Step = Pick<ProbePlan, 'sampling_u' | 'concurrency' | 'early_stop'>;

/** The trial's next probe, or null once every measurement has its answer. */
export function nextProbe(context: ProbeContext, trial: Probed): ProbePlan | null {
  for (const [index, measurement] of trial.measurements.entries()) {
    const step = nextStep(context, trial, measurement, index);
    if (!step) continue;
    const { window, seed, pace = null } = measurement;
    const healthy = trial.probes.findLast((probe) => probe.verdict === 'pass');
    return { measurement: index, window, seed, ...step, pace: healthy ? paceOf(healthy) : pace };
  }
  return null;
}

/** Why the trial has no verdict, if void probes made it give up before any load had passed. */
export function brokeDown(trial: Pick<Trial, 'measurements' | 'probes'>): string | null {
  const broken = trial.measurements
    .map((_, index) => bracketOf(trial, index))
    .find(({ pass, voids }) => !pass && voids.length >= MAX_VOIDS);
  return broken ? `${MAX_VOIDS} probes were void; the last: ${broken.voids.at(-1)?.reason}` : null;
}

export function paceOf({ ttft_ms, tpot_ms }: Probe): Pace | null {
  return ttft_ms && { ttft_ms: ttft_ms.p50, tpot_ms: tpot_ms?.p50 ?? 0 };
}

function nextStep(
  context: ProbeContext,
  trial: Probed,
  measurement: Measurement,
  index: number,
): Step | null {
  const { goal, use } = measurement;
  const bracket = bracketOf(trial, index);
  if (bracket.voids.length >= MAX_VOIDS) return null;
  if (goal.kind === 'fixed') {
    const { sampling_u, concurrency } = goal;
    return bracket.judged.length > 0
      ? null
      : { sampling_u, ...(concurrency && { concurrency }), early_stop: 'never' };
  }

  const { spec } = context;
  const facts = factsOf(context, measurement.window);
  const range = searchedRange(spec, facts);
  const isWhole = spec.search.concurrency !== undefined;
  // A concurrency does not say what rate it will achieve, so there is no load to race at.
  const isRace = goal.kind === 'race' && !isWhole;
  const sample = [...bracket.judged, ...bracket.voids];
  const bar = isRace
    ? loadForRate(facts, sample, goal.request_rate_per_gpu * RACE_MARGIN * trial.gpus)
    : null;
  const start = goal.start_u ?? bar ?? (isWhole ? Math.sqrt(range.bottom * range.top) : 1);
  const startIsKnown = goal.kind === 'find_max' && goal.start_u !== undefined && !goal.guessed;
  const search: LoadSearch = {
    ...bracket,
    ...range,
    slo: spec.slo,
    probesLeft:
      Math.min(spec.search.max_probes, use === 'held_out' ? HELD_OUT_PROBES : Infinity) -
      bracket.judged.length,
    start,
    startIsKnown,
    staysNear: startIsKnown || use === 'held_out',
    bar: bar === null || hasWonElsewhere(trial, index) ? null : goal.guessed ? bar : start,
    isCoarse: goal.coarse ?? false,
    isWhole,
  };
  const load = nextLoad(search);
  if (load === null || bracket.judged.some((probe) => loadOf(probe) === load)) return null;
  if (isWhole) return { sampling_u: 1, concurrency: load, early_stop: 'hopeless' };
  return { sampling_u: load, early_stop: search.bar !== null && !bracket.pass ? 'clear_fail' : 'hopeless' };
}

/** A pass on one tuning window may outweigh a loss on another, so then every window needs its score. */
function hasWonElsewhere(trial: Probed, index: number): boolean {
  return trial.probes.some(
    ({ measurement, verdict }) =>
      measurement !== index && verdict === 'pass' && trial.measurements[measurement]?.use === 'tuning',
  );
}
