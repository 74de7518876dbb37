import { wilsonInterval } from '../slo/statistics.js';
import type { Slo } from '../spec/schema.js';
import type { Percentiles, Probe } from '../study/probe.js';
import type { Ranked, StudyResult } from '../study/result.js';
import { CPU_GPU_KIND } from '../study/study.js';
import { maxBy, minBy } from '../support/numbers.js';
import { counted, figure, percent, plain, table, timeSpan } from './text.js';
import { findingLines } from './findings.js';
import {
  configText,
  knobName,
  outcomeText,
  passRateText,
  probeText,
  trialDetails,
  valueText,
} from './trial-text.js';
import { fixedLoadProbe, reportableTrials, type Verdict, verdictOf } from './verdict.js';

const MARGIN = 10;
const COLORS: Record<Verdict['word'], number> = {
  PASS: 32,
  DONE: 32,
  FAIL: 31,
  BROKE: 31,
  CANCELED: 33,
  RUNNING: 33,
};

/** A study's summary: the verdict first, then the figures, the reasons, the doubts and the next step. */
export function renderResult(
  result: StudyResult,
  options: { folder?: string; color?: boolean } = {},
): string {
  const { word, lines } = verdictOf(result);
  const head = section(word, [...lines, effortText(result)]).join('\n');
  const paragraphs = [
    [options.color ? head.replace(word, `\x1b[1;${COLORS[word]}m${word}\x1b[0m`) : head],
    [...section('SLO', sloLines(result.study.spec.slo)), ...section('Scores', scoreTable(result))],
    [...section('Change', changeTable(result)), ...section('Why', whyLines(result))],
    section('Trials', trialLines(result)),
    [
      ...section('Stopped', result.stop_reason && word !== 'BROKE' ? [result.stop_reason] : []),
      ...section('Doubts', result.doubts),
      ...section('Notes', [...result.study.notes, ...result.notes]),
    ],
    [
      ...section('Launch', result.best ? [result.best.command] : []),
      ...section('Files', options.folder ? [options.folder] : []),
    ],
  ];
  return paragraphs
    .filter((paragraph) => paragraph.length > 0)
    .map((paragraph) => paragraph.join('\n'))
    .join('\n\n');
}

function section(title: string, entries: string[]): string[] {
  return entries
    .flatMap((entry) => entry.split('\n'))
    .map((line, index) => `${(index === 0 ? title : '').padEnd(MARGIN)}${plain(line)}`.trimEnd());
}

function effortText({ study, trials, simulated, elapsed_s, gpu_seconds }: StudyResult): string {
  const { spec, engine, hardware } = study;
  const hasGpus = hardware.gpu_kind !== CPU_GPU_KIND;
  const gpus = simulated ? 'simulated GPUs' : hasGpus ? hardware.gpu_kind : 'no GPU';
  const setup = `${spec.model.id} on ${engineText(spec.engine.kind, engine.version)}, ${gpus}`;
  const cost = `${timeSpan(gpu_seconds)} of ${hasGpus ? 'GPU' : 'engine'} time`;
  return `${setup}; ${counted(trials.length, 'trial')} in ${timeSpan(elapsed_s)}, ${cost}`;
}

/** Some engines have a bare build number for a version. */
function engineText(kind: string, version: string | null): string {
  if (!version) return kind;
  return /^\d+$/.test(version) ? `${kind} build ${version}` : `${kind} ${version}`;
}

function sloLines({ pass_rate, ttft_ms, tpot_ms, e2e_ms, max_stall_ms }: Slo): string[] {
  const steps = typeof ttft_ms === 'number' ? [ttft_ms] : ttft_ms?.map(({ limit }) => limit);
  const limits = [
    steps && `TTFT ${steps.map(figure).join(' / ')} ms${steps.length > 1 ? ' by input length' : ''}`,
    tpot_ms && `TPOT ${figure(tpot_ms)} ms`,
    e2e_ms && `${figure(e2e_ms)} ms in all`,
    max_stall_ms && `stalls of ${figure(max_stall_ms)} ms`,
  ].filter(Boolean);
  return limits.length > 0 ? [`${percent(pass_rate)} of requests within ${limits.join(' and ')}`] : [];
}

function scoreTable(result: StudyResult): string[] {
  const { best, baseline, changes } = result;
  const rows = [
    best && scoreRow('best', best, result),
    baseline && changes.length > 0 && scoreRow('baseline', baseline, result),
    !best && nearestMissRow(result),
  ].filter((row) => Array.isArray(row));
  const head = ['', 'trial', 'req/s', 'req/s/GPU', 'pass rate', 'requests', 'wait p95', 'TPOT p95', ''];
  return rows.length > 0 ? table([head, ...rows]) : [];
}

function scoreRow(title: string, ranked: Ranked, result: StudyResult): string[] {
  const { request_rate, request_rate_per_gpu, interval, pass_rate, requests } = ranked;
  return [
    title,
    String(ranked.trial),
    figure(request_rate),
    `${figure(request_rate_per_gpu)} (${interval.map(figure).join(' to ')})`,
    passRateText(pass_rate, wilsonInterval(Math.round(pass_rate * requests), requests)),
    figure(requests),
    ...latencyCells(probeBehind(ranked, result)),
    [ranked.confirmed ? 'confirmed' : 'unconfirmed', ...(ranked.rough ? ['rough'] : [])].join(', '),
  ];
}

/** With nothing that passed, the failed probe that came closest. */
function nearestMissRow(result: StudyResult): string[] | null {
  const miss = nearestMiss(result);
  if (!miss) return null;
  const { trial, probe } = miss;
  return [
    fixedLoadProbe(result) ? 'measured' : 'nearest miss',
    String(trial.id),
    figure(probe.request_rate),
    figure(probe.request_rate / Math.max(1, trial.gpus)),
    passRateText(probe.pass_rate, probe.pass_rate_interval),
    figure(probe.passed + probe.missed),
    ...latencyCells(probe),
  ];
}

function nearestMiss(
  result: StudyResult,
): { trial: StudyResult['trials'][number]; probe: Probe } | undefined {
  const probes = reportableTrials(result).flatMap((trial) => trial.probes.map((probe) => ({ trial, probe })));
  const failed = probes.filter(({ probe }) => probe.verdict === 'fail');
  return maxBy(failed, ({ probe }) => probe.pass_rate);
}

/** The wait is the time to the first token. */
function latencyCells(probe: Probe | undefined): string[] {
  const p95 = (latency?: Percentiles | null): string => (latency ? `${figure(latency.p95)} ms` : '-');
  return [p95(probe?.ttft_ms), p95(probe?.tpot_ms)];
}

function probeBehind(ranked: Ranked, result: StudyResult): Probe | undefined {
  const confirmations = result.trials.filter(({ confirms }) => confirms === ranked.trial);
  const own = result.trials.filter(({ id }) => id === ranked.trial);
  const trials = ranked.confirmed && confirmations.length > 0 ? confirmations : own;
  const passed = trials.flatMap(({ probes }) => probes).filter(({ verdict }) => verdict === 'pass');
  return minBy(passed, (probe) => Math.abs(probe.request_rate - ranked.request_rate));
}

function changeTable({ changes }: StudyResult): string[] {
  return table(
    changes.map(({ knob, from, to }) => [knobName(knob), `${valueText(from)} -> ${valueText(to)}`]),
  );
}

function whyLines(result: StudyResult): string[] {
  const { best, changes } = result;
  const trials = reportableTrials(result);
  const limit = (who: string, id: number | undefined): string[] => {
    const diagnosis = trials.find((trial) => trial.id === id)?.diagnosis;
    if (!diagnosis || diagnosis.bottleneck === 'unknown') return [];
    return [
      `${who} is limited by ${diagnosis.bottleneck}:`,
      ...diagnosis.evidence.map((line) => `  ${line}`),
    ];
  };
  if (!best) {
    const miss = nearestMiss(result);
    if (!miss) return [];
    return [`Trial ${miss.trial.id}: ${probeText(miss.probe)}`, ...limit('It', miss.trial.id)];
  }
  const baseline = result.baseline?.trial ?? trials.find(({ purpose }) => purpose === 'baseline')?.id;
  if (changes.length === 0) return limit('The baseline', baseline);
  const reason = trials.find(({ id }) => id === best.trial)?.reason;
  return [
    ...limit('The baseline', baseline),
    ...(reason ? [`Trial ${best.trial} was tried because: ${reason}`] : []),
    ...limit('The best config', best.trial),
  ];
}

function trialLines({ trials, study, simulated }: StudyResult): string[] {
  if (trials.length === 0) return [];
  const [head = '', ...rows] = table([
    ['#', 'GPUs', 'probes', simulated ? 'result (simulated)' : 'result', 'config'],
    ...trials.map((trial) => [
      ...[trial.id, trial.gpus, trial.probes.length].map(String),
      outcomeText(trial),
      configText(trial, study.baseline),
    ]),
  ]);
  const details = trials.map((trial) => {
    const { launch } = trial;
    // For a lone server that ran as asked, there is nothing to check.
    const isNotable = study.spec.engine.counters || launch?.altered?.length || launch?.processes[1];
    const lines = [...trialDetails(trial), ...(isNotable ? findingLines(study.spec, trial) : [])];
    return lines.map((line) => `    ${plain(line)}`);
  });
  return [head, ...rows.flatMap((row, index) => [row, ...(details[index] ?? [])])];
}
