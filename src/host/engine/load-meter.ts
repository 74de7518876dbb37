import type { EngineSnapshot } from '../../engines/adapter.js';
import type { EngineLoad } from '../../study/probe.js';
import { mean, significant } from '../../support/numbers.js';

type Gauge = 'running' | 'runningPerRank' | 'waiting' | 'kvUsage';

/**
 * The engine's load over a probe: gauges from the readings taken during it, and counters from the idle
 * engine before it to the last reading. Null with no reading.
 */
export function engineLoad(before: EngineSnapshot | null, during: EngineSnapshot[]): EngineLoad | null {
  const [first, last] = [before ?? during[0], during.at(-1)];
  if (!first || !last) return null;
  const over = (gauge: Gauge, summary: (values: number[]) => number): number | null => {
    const values = during.flatMap((snapshot) => snapshot[gauge] ?? []);
    return values.length > 0 ? significant(summary(values)) : null;
  };
  const peak = (values: number[]): number => values.reduce((a, b) => Math.max(a, b));
  return {
    running_mean: over('running', mean),
    running_peak: over('runningPerRank', peak),
    waiting_mean: over('waiting', mean),
    kv_usage_peak: over('kvUsage', peak),
    // A counter can be absent until it first grows.
    preemptions:
      last.preemptionsTotal === null ? null : last.preemptionsTotal - (first.preemptionsTotal ?? 0),
    queue_s: meanBetween(first.queueTime, last.queueTime),
    prefill_s: meanBetween(first.prefillTime, last.prefillTime),
  };
}

function meanBetween(from: EngineSnapshot['queueTime'], to: EngineSnapshot['queueTime']): number | null {
  const count = (to?.count ?? 0) - (from?.count ?? 0);
  return to && count > 0 ? significant((to.sumS - (from?.sumS ?? 0)) / count) : null;
}
