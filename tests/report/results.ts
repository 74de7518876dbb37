import { specSchema } from '../../src/spec/schema.js';
import { changesBetween, singleServer } from '../../src/study/config.js';
import { newTrial } from '../../src/study/trial.js';

// Invented results, for tests of how results are shown.

const WHEN = new Date('2026-03-01T09:30:00Z');
const BASELINE = singleServer({ 'tensor-parallel-size': 2 });
const TUNED = singleServer({ 'tensor-parallel-size': 2, 'max-num-seqs': 64 });

export function probe(fields = {}) {
  return {
    number: 1,
    verdict: 'pass',
    reason: null,
    request_rate: 10,
    requests: 76,
    passed: 75,
    missed: 1,
    pass_rate: 75 / 76,
    pass_rate_interval: [0.929, 0.998],
    elapsed_s: 60,
    ttft_ms: { p50: 120, p95: 431, p99: 480 },
    tpot_ms: { p50: 20, p95: 38.2, p99: 39 },
    ...fields,
  };
}

export function score(request_rate) {
  const rest = { pass_rate: 75 / 76, requests: 76, at_least: false, rough: false };
  return { request_rate, request_rate_per_gpu: request_rate / 2, ...rest };
}

export function trial(id, fields = {}) {
  const plan = {
    purpose: 'search',
    reason: 'a neighbour',
    config: TUNED,
    gpus: 2,
    alone: false,
    measurements: [{ window: { start_s: 0, duration_s: 600 }, seed: 0, goal: { kind: 'find_max' } }],
  };
  return { ...newTrial(id, plan, WHEN), phase: null, gpu_seconds: 1200, ...fields };
}

function ranked({ id, config, score }) {
  const interval = [0.9, 1.1].map((share) => share * score.request_rate_per_gpu);
  const command = 'vllm serve acme/chat --tensor-parallel-size 2 --max-num-seqs 64';
  return { ...score, trial: id, args: config.args, config, gpus: 2, confirmed: false, interval, command };
}

export function result(fields = {}, specFields = {}) {
  const spec = specSchema.parse({
    name: 'chat',
    model: { id: 'acme/chat' },
    engine: { kind: 'vllm', args: BASELINE.args },
    trace: { path: '/traces/chat.jsonl' },
    slo: { ttft_ms: 500, tpot_ms: 40 },
    ...specFields,
  });
  const baseline = trial(1, {
    purpose: 'baseline',
    config: BASELINE,
    outcome: 'measured',
    score: score(10),
    probes: [probe()],
    diagnosis: { bottleneck: 'decode_tpot', evidence: ['31 requests missed the TPOT limit at 12 req/s'] },
  });
  const best = trial(2, {
    outcome: 'measured',
    score: score(14.8),
    probes: [probe({ request_rate: 7, ttft_ms: { p95: 90 } }), probe({ number: 2, request_rate: 14.8 })],
  });
  return {
    format: 1,
    name: spec.name,
    status: 'completed',
    simulated: spec.engine.kind === 'sim',
    study: {
      spec,
      baseline: BASELINE,
      hardware: { gpu_kind: 'NVIDIA H100', gpus: 8 },
      engine: { version: '0.11.0', revision: null },
      trace: { windows: [{ replay_s: 60 }] },
      notes: [],
    },
    trials: [baseline, best],
    budget: { max_trials: 12 },
    best: ranked(best),
    baseline: ranked(baseline),
    gain: { ratio: 1.48, interval: [1.3, 1.7], within_noise: false },
    changes: changesBetween(BASELINE, TUNED),
    doubts: [],
    notes: [],
    queued: [],
    paused: false,
    finishing: false,
    stop_reason: null,
    elapsed_s: 2460,
    gpu_seconds: 4800,
    started_at: WHEN.toISOString(),
    ended_at: null,
    ...fields,
  };
}

export const NO_ANSWER = { best: null, baseline: null, gain: null, changes: [] };
