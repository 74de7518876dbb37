import { bracketOf } from '../search/bracket.js';
import { brokeDown } from '../search/next-probe.js';
import { scoreInterval } from '../search/noise.js';
import { ROUGH_REQUESTS, scoreOf } from '../search/score.js';
import { MAX_BACKLOG_SHARE, MAX_BEHIND_SHARE } from '../slo/keeping-up.js';
import { hasLimits } from '../slo/limits.js';
import type { Probe } from '../study/probe.js';
import type { Study } from '../study/study.js';
import type { Failure, Trial } from '../study/trial.js';
import { minBy, significant } from '../support/numbers.js';
import type { Cell, Figures } from './state.js';

/** Enough to name the cause. The trial's own record has the rest. */
const MAX_REASON_CHARACTERS = 240;

type Answer = Pick<Cell, 'state' | 'reason' | 'figures'>;

/**
 * What a trial says of each of its measurements. A crash loses only the one that it cut short: those before it
 * stand, and those after it stay pending, for another launch.
 */
export function answersOf(study: Study, trial: Trial): Answer[] {
  const current = trial.probes.at(-1)?.measurement ?? 0;
  const failure = stoppedBy(trial);
  return trial.measurements.map((_, index) => {
    if (index < current || (trial.outcome !== null && !failure)) return answerOf(study, only(trial, index));
    const endsAll = trial.probes.length === 0 || failure?.kind === 'operator_canceled';
    const isLost = failure && failure.kind !== 'study_stopped' && (index === current || endsAll);
    return isLost
      ? unanswered('missing', `${failure.kind}: ${failure.message}`)
      : { state: 'pending', reason: null, figures: null };
  });
}

/** Void probes fail their own measurement, and the trial goes on to the next. */
function stoppedBy(trial: Trial): Failure | null {
  return trial.failure?.message === brokeDown(trial) ? null : trial.failure;
}

function only(trial: Trial, index: number): Trial {
  const probes = trial.probes.filter(({ measurement }) => measurement === index);
  return {
    ...trial,
    measurements: trial.measurements.slice(index, index + 1),
    probes: probes.map((probe) => ({ ...probe, measurement: 0 })),
  };
}

function answerOf(study: Study, trial: Trial): Answer {
  const { pass, judged } = bracketOf(trial, 0);
  const lowest = minBy(judged, (probe) => probe.sampling_u);
  const broke = brokeDown(trial);
  if (broke || !lowest) return unanswered('missing', broke ?? 'no probe gave a verdict');

  if (trial.measurements[0]?.goal.kind === 'fixed') return atFixedLoad(study, pass ?? lowest, trial.gpus);
  const score = scoreOf(study, trial);
  if (!pass || !score) return unanswered('infeasible', `at the lowest load, ${lowest.reason}`);
  const interval = scoreInterval(study, { ...trial, score });
  const figures = { ...figuresOf(pass, trial.gpus), interval, at_least: score.at_least, rough: score.rough };
  return { state: 'measured', reason: null, figures };
}

function atFixedLoad(study: Study, probe: Probe, gpus: number): Answer {
  const { verdict, reason, requests, missed, misses } = probe;
  if (requests === 0) return unanswered('missing', 'no request started within the window; use a longer one');
  // Requests that failed are a fault of the run, which may pass. Slow ones are the answer.
  if (verdict !== 'pass' && misses.error + misses.short > missed / 2) return unanswered('missing', reason);
  const figures = figuresOf(probe, gpus);
  if (verdict !== 'pass') return { ...unanswered('infeasible', reason), figures };
  return isOverloaded(study, probe)
    ? { ...unanswered('infeasible', 'the engine did not keep up: its queue did not clear'), figures }
    : { state: 'measured', reason: null, figures };
}

/** With no limit to miss, any load passes once its queue has drained, at a rate that the engine never reached. */
function isOverloaded({ spec, trace }: Study, probe: Probe): boolean {
  if (hasLimits(spec.slo) || probe.concurrency) return false;
  const clientShare = (probe.send_lag_ms?.p99 ?? 0) / 1000 / trace.windows[0]!.replay_s;
  return probe.behind_share >= MAX_BEHIND_SHARE || probe.backlog_share - clientShare >= MAX_BACKLOG_SHARE;
}

function unanswered(state: Cell['state'], reason: string | null): Answer {
  return { state, reason: reason?.slice(0, MAX_REASON_CHARACTERS) ?? null, figures: null };
}

function figuresOf(probe: Probe, gpus: number): Figures {
  const { sampling_u, requests, request_rate, input_tokens, ttft_ms, tpot_ms } = probe;
  // In steady state, what the window's replies owe at its end is what earlier ones were given within it.
  const output_tokens = probe.output_tokens + (probe.unfinished_tokens ?? 0);
  const perGpuSecond = (count: number): number =>
    requests > 0 ? significant((count * request_rate) / requests / gpus, 6) : 0;
  return {
    sampling_u,
    requests,
    request_rate: significant(request_rate, 6),
    request_rate_per_gpu: perGpuSecond(requests),
    interval: null,
    at_least: false,
    rough: requests < ROUGH_REQUESTS,
    pass_rate: significant(probe.pass_rate),
    tokens_per_s_per_gpu: perGpuSecond(output_tokens),
    total_tokens_per_s_per_gpu: perGpuSecond(input_tokens + output_tokens),
    tokens_per_s_per_user: tpot_ms?.p50 ? significant(1000 / tpot_ms.p50) : null,
    ttft_ms,
    tpot_ms,
  };
}
