import type { Slo } from '../spec/schema.js';
import { dueAfter } from '../workload/schedule.js';
import type { PlannedRequest, RequestRecord, Workload } from '../workload/types.js';
import { PATIENCE_MS } from './keeping-up.js';
import { ttftLimitMs } from './limits.js';
import { paceMs } from './request-rules.js';

/**
 * Counts the later turns that the engine is to blame for never getting: had no earlier turn of their conversation
 * taken longer than the SLO allows, they would have been due by `horizonMs`. Otherwise one stuck reply would hide a
 * whole conversation behind a single miss.
 */
export function countUnsent(
  { requests }: Workload,
  judgedRecordOf: (plan: PlannedRequest) => RequestRecord | undefined,
  slo: Slo,
  horizonMs: number,
): number {
  const fairDueMs = new Map<PlannedRequest, number>();
  let unsent = 0;
  for (const plan of requests) {
    const { after } = plan;
    if (!after) continue;
    const endMs = (fairDueMs.get(after) ?? after.dueMs) + fairLengthMs(after, judgedRecordOf(after), slo);
    fairDueMs.set(plan, dueAfter(plan, endMs));
    if (!judgedRecordOf(plan) && dueAfter(plan, endMs) <= horizonMs) unsent++;
  }
  return unsent;
}

/** How long a reply took, or the longest that the SLO allows if that is less or it never ended. */
function fairLengthMs(plan: PlannedRequest, record: RequestRecord | undefined, slo: Slo): number {
  const tpotMs = slo.tpot_ms ?? slo.max_stall_ms ?? (record && paceMs(record, record.lastTokenMs ?? 0));
  const decodeMs = plan.outputTokens > 1 ? (plan.outputTokens - 1) * (tpotMs ?? Infinity) : 0;
  const waitMs = ttftLimitMs(slo, plan.inputTokens) ?? slo.e2e_ms ?? PATIENCE_MS;
  const tookMs = record?.finished ? (record.lastTokenMs ?? Infinity) - record.plan.dueMs : Infinity;
  return Math.min(waitMs + decodeMs, slo.e2e_ms ?? Infinity, tookMs);
}
