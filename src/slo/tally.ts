import type { Slo } from '../spec/schema.js';
import type { Misses, Percentiles, Tally } from '../study/probe.js';
import { quantile, significant, sum } from '../support/numbers.js';
import type { RequestRecord } from '../workload/types.js';
import { ttftLimitMs } from './limits.js';
import {
  inputTokensOf,
  likelyTotalMs,
  longestStallMs,
  paceMs,
  type RequestRules,
  sendLagMs,
  ttftMs,
} from './request-rules.js';

// The parts of a tally, each over the judged requests that were due by `nowMs`.

const MAX_ERRORS = 3;

export function countOutcomes(
  records: RequestRecord[],
  rules: RequestRules,
  nowMs: number,
  cut: boolean,
): Pick<Tally, 'passed' | 'missed' | 'misses'> & { excusedMisses: number } {
  const misses: Misses = { ttft: 0, tpot: 0, error: 0, short: 0, timeout: 0 };
  const counts = { passed: 0, missed: 0, misses, excusedMisses: 0 };
  for (const record of records) {
    const kinds = rules.misses(record, nowMs, cut);
    for (const kind of kinds) misses[kind] = (misses[kind] ?? 0) + 1;
    if (kinds.length > 0) {
      counts.missed++;
      if (!rules.hasSurelyMissed(record, nowMs, cut)) counts.excusedMisses++;
    } else if (record.finished || cut) {
      counts.passed++;
    }
  }
  return counts;
}

/** Open requests count with their wait or their pace so far: leaving them out would hide the slowest. */
export function summarizeLatency(
  records: RequestRecord[],
  slo: Slo,
  nowMs: number,
): Pick<Tally, 'ttft_ms' | 'tpot_ms' | 'e2e_ms' | 'stall_ms' | 'send_lag_ms' | 'pressure'> {
  const tpots = ascending(records, (record) => paceMs(record, nowMs));
  const ttftRatios = ascending(records, (record) =>
    ratio(ttftMs(record, nowMs), ttftLimitMs(slo, inputTokensOf(record))),
  );
  const atPassRate = (values: Float64Array) => (values.length > 0 ? quantile(values, slo.pass_rate) : null);
  const limited = (limitMs: number | undefined, measure: typeof likelyTotalMs) => {
    if (limitMs === undefined) return null;
    const values = ascending(records, (record) => measure(record, nowMs));
    return { ms: percentiles(values), pressure: shorten(ratio(atPassRate(values), limitMs)) };
  };
  const [e2e, stall] = [limited(slo.e2e_ms, likelyTotalMs), limited(slo.max_stall_ms, longestStallMs)];
  return {
    ttft_ms: percentiles(ascending(records, (record) => ttftMs(record, nowMs))),
    tpot_ms: percentiles(tpots),
    ...(e2e && { e2e_ms: e2e.ms }),
    ...(stall && { stall_ms: stall.ms }),
    send_lag_ms: percentiles(ascending(records, (record) => sendLagMs(record, nowMs))),
    pressure: {
      ttft: shorten(atPassRate(ttftRatios)),
      tpot: shorten(ratio(atPassRate(tpots), slo.tpot_ms ?? null)),
      ...(e2e && { e2e: e2e.pressure }),
      ...(stall && { stall: stall.pressure }),
    },
  };
}

export function summarizeReplies(
  records: RequestRecord[],
): Pick<
  Tally,
  'input_tokens' | 'output_tokens' | 'unfinished_tokens' | 'cached_tokens' | 'estimated' | 'errors'
> {
  const cached = records.flatMap((record) => record.cachedTokens ?? []);
  return {
    input_tokens: sum(records.map((record) => record.promptTokens ?? record.plan.inputTokens)),
    output_tokens: sum(records.map((record) => record.outputTokens)),
    unfinished_tokens: sum(records.map((r) => (r.finished ? 0 : r.plan.outputTokens - r.outputTokens))),
    cached_tokens: cached.length > 0 ? sum(cached) : null,
    estimated: records.filter((r) => r.finished && r.error === null && r.promptTokens === null).length,
    errors: commonestErrors(records),
  };
}

function commonestErrors(records: RequestRecord[]): Tally['errors'] {
  // Messages that differ only in a token count or an id are one error. A status code tells errors apart.
  const byShape = new Map<string, Tally['errors'][number]>();
  for (const { error } of records) {
    if (error === null) continue;
    const shape = error.replace(/(?<!HTTP \d*)\d+/g, '#');
    const entry = byShape.get(shape) ?? { message: error, count: 0 };
    entry.count++;
    byShape.set(shape, entry);
  }
  return [...byShape.values()].sort((a, b) => b.count - a.count).slice(0, MAX_ERRORS);
}

function ascending(
  records: RequestRecord[],
  measure: (record: RequestRecord) => number | null,
): Float64Array {
  return Float64Array.from(records.map(measure).filter((value) => value !== null)).sort();
}

function percentiles(values: Float64Array): Percentiles | null {
  if (values.length === 0) return null;
  const at = (share: number) => significant(quantile(values, share), 5);
  return { p50: at(0.5), p95: at(0.95), p99: at(0.99) };
}

function ratio(value: number | null, limit: number | null): number | null {
  return value === null || limit === null ? null : value / limit;
}

function shorten(value: number | null): number | null {
  return value === null ? null : significant(value);
}
