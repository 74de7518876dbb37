import { expect, test } from '@jest/globals';
import { conclude } from '../../src/search/conclude.js';
import { diagnose } from '../../src/search/diagnose.js';
import { baselinePlan } from '../../src/search/plans.js';
import { newTrial } from '../../src/study/trial.js';
import { probeOf, runTrial, SEQS, studyOf, WINDOW } from './support.js';

const CHAT = {};
const PREFILL = { trace: { request_mode: 'prefill_only' }, slo: { ttft_ms: 2000 } };
const DECODE = {
  trace: { request_mode: 'decode_only' },
  slo: { tpot_ms: 40 },
  window: { ...WINDOW, mean_input_tokens: 100_000 },
};

/** Each probe is a load and what was observed at it. */
function diagnosisOf(options, ...probes) {
  const study = studyOf({ args: { [SEQS]: 64 }, ...options });
  const trial = newTrial(1, baselinePlan(study), new Date(0));
  trial.probes = probes.map(([sampling_u, seen], i) => ({
    ...probeOf(study, { sampling_u }, seen),
    number: i + 1,
  }));
  return diagnose(study, trial);
}

const late = { misses: { ttft: 900 } };
const slow = { misses: { tpot: 900 } };
const cutOff = { passed: 100, ended: 'stopped_early' };
const busy = (prefill, decode) => [
  { gpu: 0, role: 'prefill', util_pct: prefill },
  { gpu: 1, role: 'decode', util_pct: decode },
];
const queued = { queue_s: 9, prefill_s: 1 };

test.each([
  ['ttft_prefill', 'late first tokens and no metrics', CHAT, late, /came late/],
  [
    'ttft_prefill',
    'a queue with free slots',
    PREFILL,
    { ...late, engine: { ...queued, running_peak: 5 } },
    /5 of 64/,
  ],
  ['admission', 'a queue with every slot taken', CHAT, { ...late, engine: { running_peak: 64 } }, /all 64/],
  ['admission', 'far longer in the queue than in prefill', CHAT, { ...late, engine: queued }, /9 s queued/],
  ['admission', 'falling behind under a TPOT limit', DECODE, { behind_share: 0.9 }, /did not keep up/],
  ['admission', 'replies that never began', { slo: { tpot_ms: 40 } }, { misses: { timeout: 900 } }, /queued/],
  ['admission', 'late first tokens with no prefill', { ...DECODE, slo: { ttft_ms: 99 } }, late, /queued/],
  ['decode_tpot', 'slow tokens', CHAT, slow, /limit of 40 ms/],
  ['decode_tpot', 'more slow tokens than late ones', CHAT, { misses: { tpot: 900, ttft: 80 } }, /TPOT/],
  [
    'decode_tpot',
    'slow tokens and a stray preemption',
    DECODE,
    { ...slow, engine: { preemptions: 1 } },
    /TPOT/,
  ],
  ['decode_tpot', 'decode_only with no failure, however long its prompts', DECODE, {}, /decode_only/],
  ['decode_tpot', 'decode_only with a probe cut off', DECODE, cutOff, /decode_only/],
  [
    'kv_memory',
    'slow tokens from preemptions',
    DECODE,
    { ...slow, engine: { preemptions: 700 } },
    /700 preemptions/,
  ],
  [
    'kv_memory',
    'a queue before a full cache',
    CHAT,
    { ...late, engine: { kv_usage_peak: 0.99 } },
    /99% full/,
  ],
  ['unknown', 'a probe cut off with no miss', PREFILL, cutOff, /no probe showed/],
  [
    'unknown',
    'errors',
    CHAT,
    { misses: { error: 900 }, errors: [{ message: 'HTTP 400', count: 900 }] },
    /HTTP 400/,
  ],
  [
    'ttft_prefill',
    'busy prefill, idle decode',
    CHAT,
    { ...late, engine: queued, gpus: busy(97, 20) },
    /97% busy/,
  ],
  ['admission', 'idle prefill, busy decode', CHAT, { ...late, gpus: busy(10, 99) }, /decode GPUs were 99%/],
])('%s: %s', (bottleneck, _, options, seen, evidence) => {
  const diagnosis = diagnosisOf(options, [1, seen]);
  expect(diagnosis.bottleneck).toBe(bottleneck);
  expect(diagnosis.evidence.join('\n')).toMatch(evidence);
});

test('looks back past the passing probe to the nearest one that failed', () => {
  const diagnosis = diagnosisOf(CHAT, [4, late], [2, slow], [1.5, cutOff], [0.9, late], [1, {}]);
  expect(diagnosis.bottleneck).toBe('decode_tpot');
  expect(diagnosis.evidence[0]).toMatch(/^probe 2, at 20 req\/s/);
});

test('an engine that died after its first healthy answer crashed, even if it never got ready', () => {
  const study = studyOf();
  const failure = { kind: 'out_of_memory', message: '', log_lines: [], was_healthy: true };
  const trial = { ...newTrial(1, baselinePlan(study), new Date(0)), failure };
  expect(conclude(study, trial).outcome).toBe('crashed');
});

test.each([
  [{ crash: 'out_of_memory' }, 'crashed', 'kv_memory'],
  [{ crash: 'exited' }, 'crashed', 'unknown'],
  [{ launch: 'no_room_for_kv' }, 'launch_failed', 'kv_memory'],
  ['canceled', 'canceled', undefined],
])('%j ends as %s, with no score', (behaviour, outcome, bottleneck) => {
  const study = studyOf();
  const trial = runTrial(study, baselinePlan(study), behaviour);
  expect([trial.outcome, trial.score, trial.diagnosis?.bottleneck]).toEqual([outcome, null, bottleneck]);
});
