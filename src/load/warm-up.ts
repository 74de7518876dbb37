import { paceMs } from '../slo/request-rules.js';
import type { Pace } from '../study/probe.js';
import type { WindowFacts } from '../study/study.js';
import { RedlineError } from '../support/errors.js';
import { clamp, significant } from '../support/numbers.js';
import { newRecord } from '../workload/schedule.js';
import type { RequestRecord } from '../workload/types.js';
import { CompletionClient } from './client.js';
import { BodyWriter } from './prompts.js';
import type { Target } from './target.js';

/**
 * Prompt lengths as shares of the traffic's mean. The first round reaches several ranks and batch shapes, whose
 * kernels may compile on first use. The second then gives the pace.
 */
const ROUNDS = [[1, 1 / 2, 1 / 4, 1 / 8, 1 / 8, 1 / 16, 1 / 32, 1 / 64], [1]];
const MAX_OUTPUT_TOKENS = 16;
const TIMEOUT_S = 600;

/** Runs a few real completions, with prompts that no probe shares, and returns the idle engine's pace. */
export async function warmUp(target: Target, traffic: WindowFacts, signal: AbortSignal): Promise<Pace> {
  const client = new CompletionClient(target, new BodyWriter(target, 1), () => performance.now());
  const records: RequestRecord[] = [];
  const stop = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_S * 1000)]);
  const close = () => client.close();
  stop.addEventListener('abort', close);
  try {
    for (const shares of ROUNDS) {
      if (stop.aborted) break;
      const round = shares.map((share) => warmUpRecord(traffic, share));
      records.push(...round);
      await Promise.all(
        round.map((record) => new Promise<void>((end) => client.send(record, undefined, end))),
      );
    }
  } finally {
    stop.removeEventListener('abort', close);
    close();
  }
  signal.throwIfAborted();
  return paceOf(records, target);
}

function warmUpRecord(traffic: WindowFacts, share: number): RequestRecord {
  return newRecord({
    dueMs: 0,
    inputTokens: Math.max(1, Math.floor(share * traffic.mean_input_tokens)),
    outputTokens: clamp(Math.floor(traffic.mean_output_tokens), 1, MAX_OUTPUT_TOKENS),
    judged: false,
    family: 0,
    blocks: [],
  });
}

function paceOf(records: RequestRecord[], target: Target): Pace {
  const record = records.findLast((r) => r.finished && r.error === null && r.firstTokenMs !== null);
  if (!record) {
    const silence = records.every((r) => r.finished)
      ? 'its replies were empty'
      : `no reply in ${TIMEOUT_S} s`;
    const cause = records.findLast((r) => r.error !== null)?.error ?? silence;
    throw new RedlineError(`${target.url} completed no request: ${cause}`);
  }
  return {
    ttft_ms: significant(record.firstTokenMs! - record.sentMs!),
    tpot_ms: significant(paceMs(record, record.lastTokenMs!) ?? 0),
  };
}
