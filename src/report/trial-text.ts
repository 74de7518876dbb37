import { isEvaluation } from '../quality/evaluation-trial.js';
import type { FlagValue } from '../spec/schema.js';
import { changesBetween, type Config, type Knob } from '../study/config.js';
import type { Probe } from '../study/probe.js';
import { isGuideOnly, type Trial } from '../study/trial.js';
import { figure, moment, percent } from './text.js';

export function knobName(knob: Knob): string {
  return knob.replace(/^args\./, '');
}

export function valueText(value: FlagValue): string {
  if (value === null) return 'unset';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** What sets a trial's config apart from the baseline. */
export function configText(trial: Trial, baseline: Config): string {
  if (isEvaluation(trial)) return `evaluates trial ${trial.confirms}`;
  if (trial.confirms !== undefined) return `confirms trial ${trial.confirms}`;
  const changes = changesBetween(baseline, trial.config);
  return changes.map(({ knob, to }) => `${knobName(knob)}=${valueText(to)}`).join(' ') || 'baseline';
}

/** A trial's config and why it is measured. A reason that names the config already stands alone. */
export function planText(trial: Trial, baseline: Config): string {
  const config = configText(trial, baseline);
  const isNamed = [`${config},`, `the ${config},`].some((start) => trial.reason.startsWith(start));
  return isNamed ? trial.reason : `${config} (${trial.reason})`;
}

/** How a trial ended, or what it is doing. Only a measurement of this study's own conditions gets a score. */
export function outcomeText(trial: Trial): string {
  const { outcome, score, below, failure } = trial;
  if (outcome === null) return trial.phase ?? 'running';
  if (isGuideOnly(trial)) return 'guide only';
  if (trial.quality && outcome === 'measured') {
    return Object.entries(trial.quality)
      .map(([name, value]) => `${name} ${figure(value)}`)
      .join(', ');
  }
  if (score) {
    const rate = `${score.at_least ? 'at least ' : ''}${figure(score.request_rate_per_gpu)} req/s/GPU`;
    return [rate, score.rough && 'rough', trial.cut_short && 'cut short', trial.disqualified && 'cannot win']
      .filter(Boolean)
      .join(', ');
  }
  if (below !== null) return `below ${figure(below)} req/s/GPU`;
  return failure && outcome !== 'canceled' ? `${outcome} (${failure.kind})` : outcome;
}

/** What a trial's row has no room for: its failure with the log lines, and where a reused result is from. */
export function trialDetails({ failure, origin, disqualified }: Trial): string[] {
  const lines = disqualified ? [disqualified] : [];
  if (failure) {
    lines.push(
      failure.role && failure.role !== 'server' ? `${failure.role}: ${failure.message}` : failure.message,
    );
    lines.push(...failure.log_lines.map((line) => `| ${line}`));
  }
  if (origin) {
    const source = `trial ${origin.trial} of ${origin.study}, measured ${moment(origin.measured_at)}`;
    const differs = origin.differs.join(', ');
    lines.push(differs ? `from ${source}; differs in ${differs}` : `reused from ${source}`);
    if (origin.note) lines.push(origin.note);
  }
  return lines;
}

export function passRateText(passRate: number, [low, high]: [number, number]): string {
  return `${percent(passRate)} (${percent(low)} to ${percent(high)})`;
}

export function probeText(probe: Probe): string {
  const load = `${probe.verdict} at ${figure(probe.request_rate)} req/s`;
  const passed = `${probe.passed} of ${probe.passed + probe.missed} requests passed`;
  return probe.reason === null ? `${load}, ${passed}` : `${load}: ${probe.reason}`;
}
