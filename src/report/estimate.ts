import { totalGpus } from '../engines/config.js';
import { ROUGH_REQUESTS } from '../search/score.js';
import type { Config } from '../study/config.js';
import type { Study } from '../study/study.js';
import type { Bottleneck } from '../study/trial.js';
import { maxBy, mean, significant, sum } from '../support/numbers.js';
import { fitTwin, type Twin } from '../twin/fit.js';
import type { TrafficSketch } from '../twin/sketch.js';
import { type CostEstimate, PROBE_OVERHEAD } from './preview.js';
import { counted, figure, timeSpan } from './text.js';

/** An unfitted twin cannot say which is better of layouts this close, so the search will launch each. */
const CONTENDING_SHARE = 0.75;
/** The windows that a launch is assumed to replay. A challenger mostly loses its race early. */
const WINDOWS = { baseline: 4, challenger: 2, confirmation: 3 };
/** Screening takes a sample of a larger space. */
const MOST_SCREENED = 500;

const LIMITED_BY: Record<Bottleneck, string> = {
  ttft_prefill: 'computing prompts',
  decode_tpot: 'the pace of replies',
  admission: 'its sequence slots',
  kv_memory: 'its KV cache',
  unknown: 'the top of the load range',
};

/** What the twin expects from data sheets alone. None of it is measured. */
export interface Estimate {
  baseline: {
    request_rate_per_gpu: number;
    sampling_u: number;
    requests_per_probe: number;
    bottleneck: Bottleneck;
  };
  /** Null for a fixed load, which has no search. */
  cost: { launches: number; seconds: number; gpu_hours: number } | null;
}

/** `configs` are those of the space that may be launched. Null for an unknown model or GPU, or with no SLO. */
export function estimateOf(
  study: Study,
  traffic: TrafficSketch,
  configs: Config[],
  upper: CostEstimate,
): Estimate | null {
  const twin = fitTwin(study, [], [traffic]);
  const predicted = twin?.predict(study.baseline);
  if (!twin || !predicted) return null;
  return {
    baseline: {
      request_rate_per_gpu: significant(predicted.request_rate_per_gpu, 2),
      sampling_u: significant(predicted.sampling_u, 2),
      requests_per_probe: Math.round(significant(predicted.sampling_u * traffic.requests, 2)),
      bottleneck: predicted.bottleneck,
    },
    cost: study.spec.load ? null : likelyCost(study, contenders(twin, configs), upper),
  };
}

/** The best config of each layout that comes near the best of all. */
function contenders(twin: Twin, configs: Config[]): Config[] {
  const stride = Math.max(1, configs.length / MOST_SCREENED);
  const screened = Array.from({ length: Math.min(configs.length, MOST_SCREENED) }, (_, i) => {
    const config = configs[Math.floor(i * stride)]!;
    return { config, score: twin.screen(config) ?? 0 };
  });
  const best = maxBy(screened, ({ score }) => score)?.score ?? 0;
  const near = screened
    .filter(({ score }) => score >= CONTENDING_SHARE * best)
    .sort((a, b) => a.score - b.score);
  return [...new Map(near.map(({ config }) => [twin.layoutOf(config), config])).values()];
}

function likelyCost(study: Study, rivals: Config[], upper: CostEstimate): Estimate['cost'] {
  const { engine, search } = study.spec;
  const gpusOf = (config: Config): number => totalGpus(engine.kind, config, study);
  const baselineGpus = gpusOf(study.baseline);
  const hasSpace = Object.keys(study.space).length > 0 && rivals.length > 0;
  // One more than the layouts, for the winner's other knobs.
  const challengers = hasSpace ? Math.min(rivals.length + 1, search.max_trials - 1) : 0;
  const rivalGpus = challengers > 0 ? mean(rivals.map(gpusOf)) : 0;
  const stages = [
    { launches: 1, windows: WINDOWS.baseline, gpus: baselineGpus },
    { launches: challengers, windows: WINDOWS.challenger, gpus: rivalGpus },
    { launches: Number(search.confirm), windows: WINDOWS.confirmation, gpus: baselineGpus },
    { launches: Number(search.confirm && challengers > 0), windows: WINDOWS.confirmation, gpus: rivalGpus },
  ];
  const windowS = PROBE_OVERHEAD * sum(study.trace.windows.map((window) => window.replay_s));
  const seconds = stages.map(
    ({ launches, windows }) =>
      launches * (upper.assumed_launch_s + Math.min(windows, search.max_probes) * windowS),
  );
  const gpuHours = sum(stages.map(({ gpus }, i) => gpus * seconds[i]!)) / 3600;
  return {
    launches: sum(stages.map(({ launches }) => launches)),
    seconds: Math.round(Math.min(sum(seconds), upper.upper_seconds)),
    gpu_hours: significant(Math.min(gpuHours, upper.upper_gpu_hours), 2),
  };
}

export function renderEstimate({ baseline, cost }: Estimate): string {
  const { request_rate_per_gpu, sampling_u, requests_per_probe, bottleneck } = baseline;
  const lines = [
    sampling_u > 0
      ? `the baseline may carry about ${figure(request_rate_per_gpu)} req/s per GPU, at sampling_u ${figure(sampling_u)}, limited by ${LIMITED_BY[bottleneck]}`
      : `the baseline may miss the SLO even at the lowest load, because of ${LIMITED_BY[bottleneck]}`,
  ];
  if (sampling_u > 0 && requests_per_probe < ROUGH_REQUESTS) {
    lines.push(
      `that is ${counted(requests_per_probe, 'request')} a probe, so scores will be rough; a longer trace.window sharpens them`,
    );
  }
  if (cost) {
    lines.push(
      `the study may take about ${timeSpan(cost.seconds)} and ${figure(cost.gpu_hours)} GPU-hours, in ${counted(cost.launches, 'trial')}`,
    );
  }
  return [
    'Estimate: simulated from data sheets, not a measurement',
    ...lines.map((line) => `  ${line}`),
  ].join('\n');
}
