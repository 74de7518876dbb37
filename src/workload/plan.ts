import type { Pace } from '../study/probe.js';
import { quantile } from '../support/numbers.js';
import { hash32, unitHash } from '../support/random.js';
import { planClosedLoop } from './closed-loop.js';
import { type Cycle, planLeadIn } from './lead-in.js';
import { conversationOrder, sampleRequests } from './sample.js';
import { lengthScales, replayedLengths, type ReplaySettings } from './settings.js';
import { refuseOversize } from './size.js';
import type { PlannedRequest, TraceRequest, TraceWindow, Workload } from './types.js';

export type { ReplaySettings };

export interface PlanOptions extends ReplaySettings {
  samplingU: number;
  /** This many conversations at once, in place of the recorded arrivals. Only a `Schedule` can replay that. */
  concurrency?: number;
  seed: number;
  /** Null starts on an idle engine, with no lead-in. */
  pace: Pace | null;
}

const NO_BLOCKS: readonly number[] = [];
const JITTER = { seconds: 1, shareOfWindow: 0.02 };

/** Exactly what one probe sends. The same window and options always give the same workload. */
export function planWorkload(window: TraceWindow, options: PlanOptions): Workload {
  const blockTokens = window.blockTokens * lengthScales(options).input;
  if (options.concurrency !== undefined) {
    const { concurrency, seed, pace, request_mode } = options;
    refuseOversize(concurrency, `concurrency ${concurrency}`);
    const cycle = planCycle(window, { ...options, samplingU: 1 });
    const loop = planClosedLoop(
      cycle,
      conversationOrder(window.requests, seed),
      concurrency,
      pace,
      request_mode,
    );
    return { requests: cycle.requests, windowMs: cycle.windowMs, blockTokens, ...loop };
  }
  refuseOversize(options.samplingU * window.requests.length, `sampling_u ${options.samplingU}`);
  const cycle = planCycle(window, options);
  const leadIn = options.pace ? planLeadIn(cycle, options.pace, options.request_mode) : [];
  const windowStartMs = leadIn[0] ? -leadIn[0].dueMs : 0;
  const requests = leadIn.concat(cycle.requests);
  for (const request of requests) request.dueMs += windowStartMs;
  return { requests, windowStartMs, windowMs: cycle.windowMs, blockTokens };
}

/** The judged requests: family 0 is the window itself, and each whole or partial copy is one more. */
function planCycle(window: TraceWindow, options: PlanOptions): Cycle {
  const msPerSecond = 1000 / options.time_scale;
  const families = Math.ceil(options.samplingU);
  const jitterS = families > 1 ? copyJitterS(window) : 0;
  const requests: PlannedRequest[] = [];
  const planned = window.requests.some(({ after }) => after) ? new Map<TraceRequest, PlannedRequest>() : null;
  for (let family = 0; family < families; family++) {
    const seed = hash32(options.seed, family) | 0;
    for (const request of sampleRequests(window.requests, options.samplingU - family, seed)) {
      // One delay for a whole conversation keeps the pauses between its turns.
      const delayS = family === 0 ? 0 : jitterS * unitHash(seed, request.conversation);
      const { inputTokens, outputTokens } = replayedLengths(request, options);
      const plan: PlannedRequest = {
        dueMs: ((request.atS + delayS) % window.durationS) * msPerSecond,
        inputTokens,
        outputTokens,
        judged: true,
        family,
        blocks: request.blocks ?? NO_BLOCKS,
        conversation: request.conversation,
      };
      if (request.text) plan.text = request.text;
      const before = request.after && planned?.get(request.after);
      // A copy's delay can wrap its last turns round to the window's start, where they wait for nothing.
      if (before && before.dueMs <= plan.dueMs) {
        plan.after = before;
        if (request.thinkS !== undefined) plan.thinkMs = request.thinkS * msPerSecond;
      }
      planned?.set(request, plan);
      requests.push(plan);
    }
  }
  requests.sort((a, b) => a.dueMs - b.dueMs);
  return { requests, windowMs: window.durationS * msPerSecond, families };
}

/** Enough that copies do not arrive as one volley, and too little to flatten the trace's own bursts. */
function copyJitterS({ requests, durationS }: TraceWindow): number {
  const gaps = Float64Array.from(requests.slice(1).map((request, i) => request.atS - requests[i]!.atS));
  const typicalGapS = quantile(gaps.sort(), 0.5) || 0;
  return Math.max(typicalGapS, Math.min(JITTER.seconds, JITTER.shareOfWindow * durationS));
}
