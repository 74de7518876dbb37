import { totalGpus } from '../engines/config.js';
import type { Config } from '../study/config.js';
import type { Probe } from '../study/probe.js';
import type { History, Study, WindowBounds, WindowFacts } from '../study/study.js';
import type { Goal, Measurement, Prediction, TrialPlan } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { loadOf } from './bracket.js';
import { configKey } from './knobs.js';
import { loadForRate, loadRange, ratePerLoad } from './load-range.js';
import { paceOf, RACE_MARGIN } from './next-probe.js';
import { basesOf, geometricMean } from './score.js';
import { isScored, perGpu, type Scored, standingsOf } from './standings.js';

/** The first probe lies a little under the predicted limit, as one pass there is all that a trial needs. */
export const COARSE_AIM = 0.9;

/** What the twin expects of a config. */
export interface Forecast {
  predicted: Prediction;
  /** For each tuning window, the highest passing load. 0 where it expects none to pass. */
  loads: number[];
}

export function baselinePlan(study: Study, forecast?: Forecast): TrialPlan {
  const reason = 'the baseline, which every other config is compared with';
  return { ...planFor(study, study.baseline, undefined, forecast), purpose: 'baseline', reason, alone: true };
}

/** An operator's config. It is raced like any other, unless it is the baseline or already has a score. */
export function manualPlan(history: History, config: Config, reason: string): TrialPlan {
  const { study } = history;
  const { entries, candidates } = standingsOf(history);
  const key = configKey(study, config);
  const isBaseline = key === configKey(study, study.baseline);
  const incumbent = isBaseline || isScored(entries.get(key)?.trial) ? undefined : candidates[0]?.trial;
  return {
    ...planFor(study, config, incumbent),
    purpose: 'manual',
    reason,
    alone: isBaseline || !candidates[0],
  };
}

/** A config that the search chose: raced if there is an incumbent, else measured in full. */
export function searchPlan(
  study: Study,
  config: Config,
  incumbent: Scored | undefined,
  reason: string,
  forecast?: Forecast,
): TrialPlan {
  return { ...planFor(study, config, incumbent, forecast), purpose: 'search', reason, alone: false };
}

/** Whether the load range reaches the rate that so many GPUs need to beat the incumbent. */
export function canWin(study: Study, gpus: number, incumbent: Scored): boolean {
  if (study.spec.search.concurrency) return true;
  const highest = study.trace.windows.map((window) => {
    const { top } = loadRange(study.spec, window);
    return top * ratePerLoad(window, probesOn(incumbent, window), top);
  });
  return geometricMean(highest) >= RACE_MARGIN * perGpu(incumbent) * gpus;
}

export function tuningWindow({ trace }: Study): WindowFacts {
  const [window] = trace.windows;
  if (!window) throw new Error('the study has no window to tune on');
  return window;
}

export function tuningBounds(study: Study): WindowBounds {
  return boundsOf(tuningWindow(study));
}

export function boundsOf({ start_s, duration_s }: WindowBounds): WindowBounds {
  return { start_s, duration_s };
}

function planFor(
  study: Study,
  config: Config,
  incumbent: Scored | undefined,
  forecast?: Forecast,
): Pick<TrialPlan, 'config' | 'gpus' | 'measurements' | 'predicted'> {
  const gpus = totalGpus(study.spec.engine.kind, config, study);
  const bases = incumbent ? basesOf(study, incumbent) : [];
  const measurements = study.trace.windows.map((window, i): Measurement => {
    const pass = bases[i]?.probe;
    const goal = goalFor(study, window, gpus, incumbent, pass);
    return {
      window: boundsOf(window),
      // One sample for all trials, so that its luck does not decide between them.
      seed: study.spec.search.seed,
      goal: aimed(study, goal, forecast?.loads[i]),
      // Near their limits two configs keep much the same pace, and a far slower one than an idle engine.
      ...(pass && { pace: paceOf(pass) }),
      use: 'tuning',
    };
  });
  return { config, gpus, measurements, ...(forecast && { predicted: forecast.predicted }) };
}

/** `pass` is the incumbent's best on this window. */
function goalFor(study: Study, window: WindowFacts, gpus: number, incumbent?: Scored, pass?: Probe): Goal {
  if (study.spec.load) return { kind: 'fixed', ...study.spec.load };
  if (!incumbent) return { kind: 'find_max' };
  if (pass?.concurrency)
    return { kind: 'find_max', start_u: (loadOf(pass) * gpus) / incumbent.gpus, guessed: true };
  const request_rate_per_gpu = pass ? significant(pass.request_rate / incumbent.gpus, 6) : perGpu(incumbent);
  const load = loadForRate(window, probesOn(incumbent, window), RACE_MARGIN * request_rate_per_gpu * gpus);
  return { kind: 'race', request_rate_per_gpu, start_u: significant(load) };
}

/** The twin can tell a config's limit from one probe near it, and confirmation will measure the winner's. */
function aimed({ spec }: Study, goal: Goal, load: number | undefined): Goal {
  if (goal.kind === 'fixed' || !load) return goal;
  const start_u = Math.max(goal.start_u ?? 0, significant(COARSE_AIM * load));
  return { ...goal, start_u, guessed: true, coarse: spec.search.confirm };
}

function probesOn({ probes }: Scored, { start_s, duration_s }: WindowBounds): Probe[] {
  return probes.filter(({ window }) => window.start_s === start_s && window.duration_s === duration_s);
}
