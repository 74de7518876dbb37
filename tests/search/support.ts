import { baselineOf, canonicalKnobs, canonicalSpace } from '../../src/engines/config.js';
import { conclude } from '../../src/search/conclude.js';
import { contextOf } from '../../src/search/load-range.js';
import { brokeDown, nextProbe } from '../../src/search/next-probe.js';
import { propose } from '../../src/search/propose.js';
import { judge } from '../../src/slo/judge.js';
import { specSchema } from '../../src/spec/schema.js';
import { type Config, withKnobs } from '../../src/study/config.js';
import type { Probe, ProbePlan } from '../../src/study/probe.js';
import type { History, Study } from '../../src/study/study.js';
import { type FailureKind, newTrial, type Trial, type TrialPlan } from '../../src/study/trial.js';

/** 10 requests a second at `sampling_u` 1. */
export const WINDOW = {
  start_s: 0,
  duration_s: 600,
  replay_s: 600,
  requests: 6000,
  conversations: 6000,
  mean_input_tokens: 1000,
  mean_output_tokens: 200,
  max_total_tokens: 8000,
  prefix_reuse: 0,
};

export const DENSE = {
  layers: 32,
  hidden_size: 4096,
  attention_heads: 32,
  kv_heads: 8,
  head_dim: 128,
  vocab_size: 128000,
  max_context: 32768,
  experts: null,
  quantization_block: null,
};
export const MOE = { ...DENSE, experts: { count: 128, per_token: 8, width: 1536 }, quantization_block: 128 };

export function studyOf({
  kind = 'vllm',
  args = {},
  space = {},
  model = DENSE,
  window = WINDOW,
  ...rest
} = {}): Study {
  const spec = specSchema.parse({
    name: 'test',
    model: { id: 'model' },
    engine: { kind, args },
    slo: { ttft_ms: 2000, tpot_ms: 40 },
    ...rest,
    trace: { path: '/trace.jsonl', ...rest.trace },
  });
  return {
    spec,
    baseline: baselineOf(spec),
    space: canonicalSpace(kind, space),
    hardware: { gpu_kind: 'H100', gpu_memory_mib: 81920, gpus: spec.hardware.gpus ?? 8 },
    engine: { version: null, revision: null },
    model,
    model_revision: null,
    trace: { sha256: '', format: 'mooncake', windows: [window], held_out: [] },
    notes: [],
  };
}

export function historyOf(study: Study, trials: Trial[] = []): History {
  const { max_trials, max_gpu_hours, max_duration } = study.spec.search;
  return { study, trials, budget: { max_trials, max_gpu_hours, max_duration }, elapsed_s: 0 };
}

export function configOf(study: Study, changes): Config {
  return withKnobs(study.baseline, canonicalKnobs(study.spec.engine.kind, changes));
}

/** A judged probe in which every request passed, but for what `observed` says. */
export function probeOf(study: Study, plan: Partial<ProbePlan>, observed = {}): Probe {
  const [window] = study.trace.windows;
  const requests = observed.requests ?? Math.round(window.requests * plan.sampling_u);
  const misses = { ttft: 0, tpot: 0, error: 0, short: 0, timeout: 0, ...observed.misses };
  const missed = Math.min(requests, Math.max(...Object.values(misses)));
  const observation = {
    measurement: 0,
    window,
    seed: 0,
    early_stop: 'hopeless',
    pace: null,
    ...plan,
    number: 1,
    started_at: '',
    host: 'host',
    engine: null,
    gpus: [],
    requests,
    passed: requests - missed,
    missed,
    request_rate: requests / window.replay_s,
    ended: 'complete',
    elapsed_s: window.replay_s,
    ttft_ms: { p50: 100, p95: 200, p99: 300 },
    tpot_ms: { p50: 20, p95: 30, p99: 35 },
    send_lag_ms: null,
    pressure: { ttft: null, tpot: null },
    behind_share: 0,
    backlog_share: 0,
    excused: { misses: 0, behind: false },
    estimated: 0,
    input_tokens: 0,
    output_tokens: 0,
    cached_tokens: null,
    errors: [],
    ...observed,
    misses,
  };
  return { ...observation, ...judge(observation, study.spec.slo) };
}

/** What a probe observes at a request rate. */
export type Engine = (rate: number, plan: ProbePlan) => object;

/** An engine whose latency grows with the load, and reaches its limit at `capacity` requests a second. */
export function carrying(capacity: number, { limit = 'tpot', steepness = 1, ...rest } = {}): Engine {
  return (rate, plan) => {
    const load = rate / capacity;
    const missed = load > 1 ? Math.ceil(rate * WINDOW.replay_s * Math.min(1, 0.051 + (load - 1))) : 0;
    return {
      misses: { [limit]: missed },
      pressure: { ttft: null, tpot: null, [limit]: load ** steepness },
      ended: missed > 0 && plan.early_stop !== 'never' ? 'stopped_early' : 'complete',
      ...rest,
    };
  };
}

export const lateClient: Engine = () => ({ misses: { ttft: 1e9 }, excused: { misses: 1e9, behind: false } });

/** How a config behaves: an engine that runs, or a failure. */
export type Behaviour =
  Engine | { launch: FailureKind; message?: string } | { crash: FailureKind } | 'canceled';

/** Runs a trial as its workflow does. */
export function runTrial(study: Study, plan: TrialPlan, behaviour: Behaviour, id = 1): Trial {
  const trial = newTrial(id, plan, new Date(0));
  const fail = (kind, message = kind) => (trial.failure = { kind, message, log_lines: [] });
  if (behaviour === 'canceled') fail('operator_canceled');
  else if ('launch' in behaviour) fail(behaviour.launch, behaviour.message);
  else {
    trial.launch = { host: 'host', processes: [], ready_s: 60, kv_capacity_tokens: null };
    const engine = 'crash' in behaviour ? () => ({ ended: 'engine_died' }) : behaviour;
    const [window] = study.trace.windows;
    for (let next; !trial.failure && (next = nextProbe(contextOf(study), trial));) {
      if (trial.probes.length > 200) throw new Error('the trial does not end');
      const rate = Math.round(window.requests * next.sampling_u) / window.replay_s;
      trial.probes.push({ ...probeOf(study, next, engine(rate, next)), number: trial.probes.length + 1 });
      if ('crash' in behaviour) fail(behaviour.crash);
    }
    const broke = brokeDown(trial);
    if (broke) fail('measurement_broke', broke);
  }
  trial.gpu_seconds = trial.gpus * trial.probes.reduce((total, probe) => total + probe.elapsed_s, 60);
  return { ...trial, ...conclude(study, trial), phase: null };
}

export type World = (plan: TrialPlan) => Behaviour;

/** Runs one trial at a time until the search stops, or for `limit` trials. Adds them to the history. */
export function runStudy(history: History, world: World, limit = 1000) {
  for (let launched = 0; ; launched++) {
    const decision = propose(history);
    if (decision.kind !== 'launch' || launched === limit) return decision;
    add(history, decision.plan, world(decision.plan));
  }
}

export function add(history: History, plan: TrialPlan, behaviour: Behaviour): Trial {
  const trial = runTrial(history.study, plan, behaviour, history.trials.length + 1);
  history.trials.push(trial);
  history.elapsed_s += trial.gpu_seconds / trial.gpus;
  return trial;
}

export const TP = 'tensor-parallel-size';
export const DP = 'data-parallel-size';
export const EP = 'enable-expert-parallel';
export const SEQS = 'max-num-seqs';
export const MEMORY = 'gpu-memory-utilization';
