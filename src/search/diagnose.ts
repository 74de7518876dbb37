import { fallsBehind } from '../slo/keeping-up.js';
import { allowedMisses } from '../slo/limits.js';
import type { Slo } from '../spec/schema.js';
import type { Probe } from '../study/probe.js';
import type { Study } from '../study/study.js';
import type { Bottleneck, Diagnosis, Trial } from '../study/trial.js';
import { maxBy, mean, minBy, significant } from '../support/numbers.js';
import { bracketOf, loadOf } from './bracket.js';
import { isMemoryFault } from './faults.js';
import { knobFor, valueOf } from './knobs.js';

/** A KV cache this full has no room for the next request. */
const FULL_KV = 0.95;
const SATURATED_PCT = 85;
const IDLE_PCT = 40;

/** How most of a probe's requests failed: waiting for the first token, slow after it, or not answered properly. */
type Symptom = 'waiting' | 'slow_tokens' | 'errors';

/** What kept the trial from carrying more, with the evidence in words. */
export function diagnose(study: Study, trial: Trial): Diagnosis {
  if (trial.failure) {
    const { kind, message } = trial.failure;
    return { bottleneck: isMemoryFault(kind) ? 'kv_memory' : 'unknown', evidence: [message] };
  }
  const { slo, trace } = study.spec;
  const probe = tellingProbe(trial, slo);
  if (!probe) {
    const evidence = ['no probe showed a TTFT, TPOT, queueing or request failure'];
    if (trace.request_mode !== 'decode_only' || slo.tpot_ms === undefined) {
      return { bottleneck: 'unknown', evidence };
    }
    return {
      bottleneck: 'decode_tpot',
      evidence: [...evidence, 'decode_only traffic is bound by its TPOT limit'],
    };
  }
  const [bottleneck, ...causes] = explain(study, trial, probe);
  const failure = `probe ${probe.number}, at ${significant(probe.request_rate, 3)} req/s: ${probe.reason}`;
  const roles = roleImbalance(probe);
  return { bottleneck, evidence: [failure, ...causes, ...(roles ? [roles.evidence] : [])] };
}

/** The failed probe nearest to the best pass that shows how it failed; those above the pass come first. */
export function tellingProbe(trial: Pick<Trial, 'probes'>, slo: Slo): Probe | undefined {
  const { pass, judged } = bracketOf(trial, 0);
  const passed = pass ? loadOf(pass) : 0;
  const fails = judged.filter((probe) => probe.verdict === 'fail' && symptomOf(probe, slo));
  const above = fails.filter((probe) => loadOf(probe) > passed);
  return minBy(above, loadOf) ?? maxBy(fails, loadOf);
}

/** One role saturated while another idles. */
export function roleImbalance({ gpus }: Probe): { busy: string; idle: string; evidence: string } | null {
  const sampled = gpus.filter((gpu) => gpu.util_pct !== null);
  const roles = [...new Set(sampled.map((gpu) => gpu.role))].map((role) => ({
    role,
    pct: Math.round(mean(sampled.filter((gpu) => gpu.role === role).map((gpu) => gpu.util_pct ?? 0))),
  }));
  const [busy, idle] = [maxBy(roles, ({ pct }) => pct), minBy(roles, ({ pct }) => pct)];
  if (!busy || !idle || busy.pct < SATURATED_PCT || idle.pct > IDLE_PCT) return null;
  const evidence = `the ${busy.role} GPUs were ${busy.pct}% busy, the ${idle.role} GPUs ${idle.pct}%`;
  return { busy: busy.role, idle: idle.role, evidence };
}

function symptomOf(probe: Probe, slo: Slo): Symptom | null {
  const { ttft, error, short, timeout, unsent = 0 } = probe.misses;
  if (fallsBehind(probe, slo) && probe.missed <= allowedMisses(slo, probe.requests)) return 'waiting';
  const counts: [Symptom, number][] = [
    ['slow_tokens', slowReplies(probe)],
    ['waiting', ttft + timeout + unsent],
    ['errors', error + short],
  ];
  const [symptom, count] = maxBy(counts, ([, misses]) => misses) ?? [null, 0];
  return count > 0 ? symptom : null;
}

/** A reply that ended late because it started late is not a slow one. */
function slowReplies({ misses: { ttft, tpot, stall = 0, e2e = 0 } }: Probe): number {
  return Math.max(tpot, stall, e2e - ttft);
}

function explain(study: Study, trial: Trial, probe: Probe): [Bottleneck, ...string[]] {
  const symptom = symptomOf(probe, study.spec.slo);
  if (symptom === 'errors') return ['unknown', 'most misses were failed or short replies, not slow ones'];
  if (symptom === 'waiting') return explainWaiting(study, trial, probe);
  const preemptions = probe.engine?.preemptions ?? 0;
  // A stray preemption does not explain many slow replies.
  if (2 * preemptions >= slowReplies(probe)) {
    return ['kv_memory', `the KV cache ran out: ${preemptions} preemptions stalled replies`];
  }
  const pace = probe.tpot_ms ? `TPOT p95 was ${significant(probe.tpot_ms.p95, 3)} ms` : 'TPOT was too high';
  const limit = study.spec.slo.tpot_ms;
  return ['decode_tpot', limit ? `${pace}, against a limit of ${limit} ms` : pace];
}

function explainWaiting(study: Study, trial: Trial, probe: Probe): [Bottleneck, ...string[]] {
  const { preemptions, kv_usage_peak, running_peak, queue_s, prefill_s } = probe.engine ?? {};
  if (preemptions) return ['kv_memory', `the KV cache ran out: ${preemptions} preemptions`];
  if (kv_usage_peak != null && kv_usage_peak >= FULL_KV) {
    return ['kv_memory', `the KV cache was ${Math.round(100 * kv_usage_peak)}% full while requests waited`];
  }
  const slots = valueOf(study, trial.config, knobFor(study, 'max_sequences'));
  const slotsAreKnown = typeof slots === 'number' && running_peak != null;
  if (slotsAreKnown && running_peak >= slots) {
    return ['admission', `requests queued while all ${slots} sequence slots were taken`];
  }
  const busyRole = roleImbalance(probe)?.busy;
  if (study.spec.trace.request_mode === 'decode_only' || probe.misses.ttft === 0 || busyRole === 'decode') {
    return ['admission', 'requests queued, with no sign that computing prompts held them up'];
  }
  if (slotsAreKnown) {
    return [
      'ttft_prefill',
      `at most ${running_peak} of ${slots} slots were taken, so prompts waited for compute`,
    ];
  }
  if (busyRole !== 'prefill' && queue_s != null && prefill_s != null && queue_s > 2 * prefill_s) {
    const [queued, computed] = [significant(queue_s, 2), significant(prefill_s, 2)];
    return ['admission', `a request spent ${queued} s queued and ${computed} s in prefill, on average`];
  }
  return ['ttft_prefill', 'first tokens came late, with no sign of full slots or a full KV cache'];
}
