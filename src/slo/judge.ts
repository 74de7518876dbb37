import type { Slo } from '../spec/schema.js';
import type { Judgement, Misses, Tally } from '../study/probe.js';
import { significant } from '../support/numbers.js';
import { fallsBehind, MAX_BEHIND_SHARE, PATIENCE_MS } from './keeping-up.js';
import { allowedMisses } from './limits.js';
import { wilsonInterval } from './statistics.js';

const MISS_WORDS: Record<keyof Misses, string> = {
  ttft: 'over the TTFT limit',
  tpot: 'over the TPOT limit',
  e2e: 'over the end-to-end limit',
  stall: 'over the stall limit',
  error: 'failed',
  short: 'not of the planned length',
  timeout: 'timed out',
  unsent: 'never sent, as earlier turns were too slow',
};

export function judge(tally: Tally, slo: Slo): Judgement {
  const decided = tally.passed + tally.missed;
  const [low, high] = wilsonInterval(tally.passed, decided);
  return {
    ...decide(tally, slo),
    pass_rate: decided > 0 ? tally.passed / decided : 0,
    pass_rate_interval: [significant(low), significant(high)],
  };
}

function decide(tally: Tally, slo: Slo): Pick<Judgement, 'verdict' | 'reason'> {
  if (tally.ended === 'engine_died') return { verdict: 'void', reason: 'the engine died during the probe' };
  if (tally.requests === 0) return { verdict: 'fail', reason: 'the sample holds no requests' };

  const allowance = allowedMisses(slo, tally.requests);
  const tooManyMisses = tally.missed > allowance;
  const behind = fallsBehind(tally, slo);
  if (tooManyMisses && tally.missed - tally.excused.misses > allowance) {
    return { verdict: 'fail', reason: describeMisses(tally, allowance) };
  }
  if (behind && !tally.excused.behind) return { verdict: 'fail', reason: describeQueue(tally) };
  if (tooManyMisses || behind) return { verdict: 'void', reason: describeLateness(tally) };
  if (tally.requests - tally.passed > allowance) {
    return { verdict: 'void', reason: 'the probe ended before its requests were decided' };
  }
  return { verdict: 'pass', reason: null };
}

function describeMisses({ missed, misses, requests, errors }: Tally, allowance: number): string {
  const causes = (Object.keys(MISS_WORDS) as (keyof Misses)[])
    .filter((kind) => misses[kind])
    .map((kind) => `${misses[kind]} ${MISS_WORDS[kind]}`);
  const example = errors[0] ? ` (${errors[0].message})` : '';
  return `${missed} of ${requests} requests missed, where ${allowance} may: ${causes.join(', ')}${example}`;
}

function describeQueue({ behind_share }: Tally): string {
  const evidence =
    behind_share >= MAX_BEHIND_SHARE
      ? `for ${Math.round(100 * behind_share)}% of the window a request had waited ${PATIENCE_MS / 1000} s or more`
      : 'its queue grew through the window and did not clear';
  return `the engine did not keep up: ${evidence}`;
}

function describeLateness({ send_lag_ms }: Tally): string {
  const lag = send_lag_ms ? ` (send lag p99 ${Math.round(send_lag_ms.p99)} ms)` : '';
  return `the client ran late${lag}, which could explain the failure`;
}
