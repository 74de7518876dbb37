import { hasLimits } from '../slo/limits.js';
import type { Probe } from '../study/probe.js';
import type { Ranked, StudyResult } from '../study/result.js';
import { CPU_GPU_KIND } from '../study/study.js';
import { isGuideOnly, type Trial } from '../study/trial.js';
import { counted, figure } from './text.js';

/** The summary's first words. `DONE` is a fixed load with no SLO to judge it by. */
export interface Verdict {
  word: 'PASS' | 'DONE' | 'FAIL' | 'BROKE' | 'CANCELED' | 'RUNNING';
  lines: string[];
}

export function verdictOf(result: StudyResult): Verdict {
  const { name, status, best, stop_reason } = result;
  const soFar = best ? [`best so far: ${rateText(best, result)}`, ...gainLines(result)] : [];
  const because = stop_reason ? `: ${stop_reason}` : '';
  if (status === 'failed') return { word: 'BROKE', lines: [`${name} stopped${because}`, ...soFar] };
  if (status === 'canceled') return { word: 'CANCELED', lines: [`${name} was canceled`, ...soFar] };
  if (status === 'running') {
    return { word: 'RUNNING', lines: [`${name} ${result.paused ? 'is paused' : 'has not ended'}`, ...soFar] };
  }
  const probe = fixedLoadProbe(result);
  if (probe) return fixedLoadVerdict(result, probe);
  if (!best) {
    if (result.trials.some(({ score, disqualified }) => score && disqualified)) {
      return { word: 'FAIL', lines: [`${name} found no config that can win${label(result)}`] };
    }
    // A search that was cut short has not shown that the SLO is out of reach.
    const what = result.finishing
      ? 'was told to finish before any config held'
      : 'found no config that holds';
    return { word: 'FAIL', lines: [`${name} ${what} its SLO${label(result)}`] };
  }
  return {
    word: 'PASS',
    lines: [`${name} holds its SLO at ${rateText(best, result)}`, ...gainLines(result)],
  };
}

/** The trials that this study may report as measured. */
export function reportableTrials(result: StudyResult): Trial[] {
  return result.trials.filter((trial) => !isGuideOnly(trial));
}

/** For a study of one fixed load, the probe that settled it. */
export function fixedLoadProbe(result: StudyResult): Probe | undefined {
  if (!result.study.spec.load) return undefined;
  const settled = reportableTrials(result).filter(({ failure }) => failure === null);
  const trial = settled.find(({ id }) => id === result.best?.trial) ?? settled.at(-1);
  return trial?.probes.findLast(({ verdict }) => verdict !== 'void');
}

function fixedLoadVerdict(result: StudyResult, probe: Probe): Verdict {
  const { name, best, study } = result;
  const load = best ? rateText(best, result) : `${figure(probe.request_rate)} req/s${label(result)}`;
  const judged = hasLimits(study.spec.slo);
  if (probe.verdict === 'fail') {
    const what = judged ? 'misses its SLO at' : 'does not carry';
    return { word: 'FAIL', lines: [`${name} ${what} ${load}`, probe.reason ?? ''] };
  }
  if (judged) return { word: 'PASS', lines: [`${name} holds its SLO at ${load}`] };
  return { word: 'DONE', lines: [`${name} carried ${load}, with no SLO set`] };
}

function label(result: StudyResult): string {
  return result.simulated ? ' (simulated)' : '';
}

function rateText(ranked: Ranked, result: StudyResult): string {
  const total = `${figure(ranked.request_rate)} req/s`;
  const orMore = ranked.at_least ? ' or more' : '';
  if (result.study.hardware.gpu_kind === CPU_GPU_KIND && ranked.gpus === 1) {
    return `${total}${orMore} on a host with no GPU, which counts as one`;
  }
  const perGpu = `${figure(ranked.request_rate_per_gpu)} req/s/GPU`;
  return `${total} on ${counted(ranked.gpus, 'GPU')}, ${perGpu}${orMore}${label(result)}`;
}

function gainLines({ gain, baseline, changes, trials }: StudyResult): string[] {
  if (!baseline) return ['the baseline has no score to compare with'];
  if (changes.length === 0) {
    return trials.some(({ purpose }) => purpose === 'search' || purpose === 'manual')
      ? ['that is the baseline: no other config was shown to be better']
      : ['that is the baseline: no other config was measured'];
  }
  if (!gain) return [];
  const [low, high] = gain.interval.map((ratio) => `${ratio.toFixed(2)}x`);
  const versus = `${gain.ratio.toFixed(2)}x the baseline's ${figure(baseline.request_rate_per_gpu)} req/s/GPU`;
  return [`${versus} (likely ${low} to ${high})${gain.within_noise ? ', which is within noise' : ''}`];
}
