import { totalGpus } from '../engines/config.js';
import type { Config } from '../study/config.js';
import type { History, Study, WindowBounds, WindowFacts } from '../study/study.js';
import type { Goal, Measurement, TrialPlan } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { configKey } from './knobs.js';
import { loadForRate, loadRange, ratePerLoad } from './load-range.js';
import { RACE_MARGIN } from './next-probe.js';
import { isScored, perGpu, type Scored, standingsOf } from './standings.js';

export function baselinePlan(study: Study): TrialPlan {
  const reason = 'the baseline, which every other config is compared with';
  return { ...planFor(study, study.baseline, undefined), purpose: 'baseline', reason, alone: true };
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
): TrialPlan {
  return { ...planFor(study, config, incumbent), purpose: 'search', reason, alone: false };
}

/** Whether the load range reaches the rate that so many GPUs need to beat the incumbent. */
export function canWin(study: Study, gpus: number, incumbent: Scored): boolean {
  const window = tuningWindow(study);
  const { top } = loadRange(study.spec, window);
  return top * ratePerLoad(window, incumbent.probes, top) >= RACE_MARGIN * perGpu(incumbent) * gpus;
}

export function tuningWindow({ trace }: Study): WindowFacts {
  const [window] = trace.windows;
  if (!window) throw new Error('the study has no window to tune on');
  return window;
}

export function tuningBounds(study: Study): WindowBounds {
  const { start_s, duration_s } = tuningWindow(study);
  return { start_s, duration_s };
}

function planFor(
  study: Study,
  config: Config,
  incumbent: Scored | undefined,
): Pick<TrialPlan, 'config' | 'gpus' | 'measurements'> {
  const gpus = totalGpus(study.spec.engine.kind, config, study);
  // One sample for all trials, so that its luck does not decide between them.
  const { seed } = study.spec.search;
  const measurement: Measurement = {
    window: tuningBounds(study),
    seed,
    goal: goalFor(study, gpus, incumbent),
  };
  return { config, gpus, measurements: [measurement] };
}

function goalFor(study: Study, gpus: number, incumbent: Scored | undefined): Goal {
  if (study.spec.load) return { kind: 'fixed', sampling_u: study.spec.load.sampling_u };
  if (!incumbent) return { kind: 'find_max' };
  const load = loadForRate(tuningWindow(study), incumbent.probes, RACE_MARGIN * perGpu(incumbent) * gpus);
  return { kind: 'race', request_rate_per_gpu: perGpu(incumbent), start_u: significant(load) };
}
