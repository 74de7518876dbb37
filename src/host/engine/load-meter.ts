import type { EngineSnapshot } from '../../engines/adapter.js';
import type { EngineLoad } from '../../study/probe.js';
import { mean, significant, sum } from '../../support/numbers.js';

type Gauge = 'running' | 'runningPerRank' | 'waiting' | 'kvUsage';

const peak = (values: number[]): number => values.reduce((a, b) => Math.max(a, b));

/** The readings of several processes as those of one engine. Null if none has any. */
export function combined(readings: (EngineSnapshot | null)[]): EngineSnapshot | null {
  const snapshots = readings.filter((snapshot) => snapshot !== null);
  if (snapshots.length <= 1) return snapshots[0] ?? null;
  const over = (
    field: Gauge | 'preemptionsTotal' | 'workTotal',
    summary: (values: number[]) => number,
  ): number | null => {
    const values = snapshots.flatMap((snapshot) => snapshot[field] ?? []);
    return values.length > 0 ? summary(values) : null;
  };
  const durations = (field: 'queueTime' | 'prefillTime'): EngineSnapshot['queueTime'] => {
    const parts = snapshots.flatMap((snapshot) => snapshot[field] ?? []);
    if (parts.length === 0) return null;
    return { sumS: sum(parts.map(({ sumS }) => sumS)), count: sum(parts.map(({ count }) => count)) };
  };
  return {
    running: over('running', sum),
    runningPerRank: over('runningPerRank', peak),
    waiting: over('waiting', sum),
    kvUsage: over('kvUsage', peak),
    preemptionsTotal: over('preemptionsTotal', sum),
    workTotal: over('workTotal', sum),
    queueTime: durations('queueTime'),
    prefillTime: durations('prefillTime'),
  };
}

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
