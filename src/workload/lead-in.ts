import type { RequestMode } from '../spec/schema.js';
import type { Pace } from '../study/probe.js';
import { clamp, quantile, sum } from '../support/numbers.js';
import { refuseOversize } from './size.js';
import type { PlannedRequest } from './types.js';

/** A longer TTFT is the queue of an overloaded probe, which the next probe must not inherit. */
const MAX_TTFT_MS = 10_000;
/** Time for the client to send, and the engine to admit, requests that need no prefill. */
const ADMISSION_MS = 1000;
/** The lead-in is GPU time: it takes at most this, or this share of the window if that is longer. */
const LONGEST = { ms: 60_000, shareOfWindow: 0.25 };

/** One window's requests, due from 0, in `families` families. */
export interface Cycle {
  requests: PlannedRequest[];
  windowMs: number;
  families: number;
}

/**
 * Treats the window as repeating, and gives the requests of earlier rounds that would still be running at
 * its start. They are due before 0, in order. Those too old to be sent on time resume where they would be.
 */
export function planLeadIn(cycle: Cycle, measured: Pace, mode: RequestMode): PlannedRequest[] {
  const pace = withoutQueue(measured);
  const running = stillRunning(cycle, pace);
  const lengthMs = leadInMs(
    running.map((request) => resumed(request, 0, pace)),
    cycle,
    pace,
    mode,
  );
  // All are sent in the first half, which leaves the second for the engine to catch up.
  return running.map((request, index) =>
    resumed(request, Math.max(request.dueMs, -lengthMs * (1 - index / running.length / 2)), pace),
  );
}

export function withoutQueue(pace: Pace): Pace {
  return { ...pace, ttft_ms: Math.min(pace.ttft_ms, MAX_TTFT_MS) };
}

/** How long the engine is given to take in these requests before the window starts. */
export function leadInMs(running: PlannedRequest[], cycle: Cycle, pace: Pace, mode: RequestMode): number {
  const prefillMs = mode === 'decode_only' ? 0 : prefillTimeMs(running, cycle, pace);
  return Math.min(
    Math.max(prefillMs + pace.ttft_ms, ADMISSION_MS),
    Math.max(LONGEST.ms, LONGEST.shareOfWindow * cycle.windowMs),
  );
}

function stillRunning({ requests, windowMs, families }: Cycle, pace: Pace): PlannedRequest[] {
  const roundsAlive = requests.map((request) => {
    const endMs = request.dueMs + pace.ttft_ms + (request.outputTokens - 1) * pace.tpot_ms;
    return Math.max(0, Math.ceil(endMs / windowMs) - 1);
  });
  refuseOversize(sum(roundsAlive), 'Starting this load in its steady state');
  const running: PlannedRequest[] = [];
  requests.forEach((request, index) => {
    for (let round = 1; round <= roundsAlive[index]!; round++) {
      // A family of its own, or the judged twin would find its whole prompt in the cache.
      const family = request.family + round * families;
      const dueMs = request.dueMs - round * windowMs;
      running.push({ ...request, dueMs, judged: false, family, ...(request.after && { after: undefined }) });
    }
  });
  return running.sort((a, b) => a.dueMs - b.dueMs);
}

/** The request as sent late, at `dueMs`: the tokens that it would have made by then are part of its prompt. */
export function resumed(request: PlannedRequest, dueMs: number, pace: Pace): PlannedRequest {
  if (dueMs === request.dueMs) return request;
  const made = clamp(Math.floor((dueMs - request.dueMs) / pace.tpot_ms), 0, request.outputTokens - 1);
  return {
    ...request,
    dueMs,
    inputTokens: request.inputTokens + made,
    outputTokens: request.outputTokens - made,
  };
}

/**
 * How long the engine may need to prefill the running requests. Its speed has two lower bounds: a typical
 * prompt in one TTFT, and, at any load that can pass, the rate at which prompt tokens arrive.
 */
function prefillTimeMs(running: PlannedRequest[], { requests, windowMs }: Cycle, pace: Pace): number {
  const inputs = Float64Array.from(requests.map((request) => request.inputTokens)).sort();
  const tokensPerMs = Math.max(quantile(inputs, 0.5) / pace.ttft_ms, sum(inputs) / windowMs);
  return sum(running.map((request) => request.inputTokens)) / tokensPerMs;
}
