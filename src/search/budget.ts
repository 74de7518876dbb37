import type { History } from '../study/study.js';
import type { Trial, TrialPlan } from '../study/trial.js';
import { mean, sum } from '../support/numbers.js';
import { isInFlight } from './standings.js';

/** Failed launches are not trials, but they take minutes too: as many are allowed as trials, and at least these. */
const FAILED_LAUNCHES = 5;
/** The search leaves time for this many confirmations, but no more than this share of a limit. */
const RESERVED_TRIALS = 2;
const RESERVED_SHARE = 0.25;

/** Why no more configs may be tried, going by their number. */
export function trialsSpent({ trials, budget }: History): string | null {
  const own = trials.filter((trial) => trial.origin === null && trial.purpose !== 'confirmation');
  const failed = own.filter((trial) => trial.outcome === 'launch_failed').length;
  if (own.length - failed >= budget.max_trials) return `max_trials (${budget.max_trials}) is reached`;
  return failed >= Math.max(FAILED_LAUNCHES, budget.max_trials) ? `${failed} launches have failed` : null;
}

/** Why there is no time for this plan, if it takes as long as trials have so far. */
export function timeSpent({ study, trials, budget, elapsed_s }: History, plan: TrialPlan): string | null {
  const own = trials.filter((trial) => trial.origin === null);
  const trialS = expectedSeconds(own);
  const reserves = study.spec.search.confirm && plan.purpose !== 'confirmation';
  const overruns = (used: number, cost: number, limit = Infinity): boolean => {
    const reserve = reserves ? Math.min(RESERVED_TRIALS * cost, RESERVED_SHARE * limit) : 0;
    return used + cost + reserve >= limit;
  };
  const gpuSeconds = sum(own.map((t) => Math.max(t.gpu_seconds, isInFlight(t) ? trialS * t.gpus : 0)));
  if (overruns(gpuSeconds / 3600, (trialS * plan.gpus) / 3600, budget.max_gpu_hours)) {
    return `max_gpu_hours (${budget.max_gpu_hours}) leaves no room for another trial`;
  }
  return overruns(elapsed_s, trialS, budget.max_duration)
    ? `max_duration (${budget.max_duration} s) leaves no room for another trial`
    : null;
}

/** Races and confirmations take about two probes, so only that much of the baseline's long search counts. */
function expectedSeconds(trials: Trial[]): number {
  const seconds = trials
    .filter((trial) => !isInFlight(trial) && trial.probes.length > 0)
    .map(({ gpu_seconds, gpus, purpose, probes }) => {
      const extra = purpose === 'baseline' ? probes.slice(2) : [];
      return gpu_seconds / gpus - sum(extra.map((probe) => probe.elapsed_s));
    });
  return seconds.length > 0 ? mean(seconds) : 0;
}
