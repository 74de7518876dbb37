import type { StudyResult } from '../study/result.js';
import type { Trial } from '../study/trial.js';
import { mean, sum } from '../support/numbers.js';
import { figure, plain, table, timeSpan } from './text.js';
import { configText, outcomeText, planText, probeText, trialDetails } from './trial-text.js';

/** What a trial's running activity last reported: an engine's log line, or how far a probe is. */
export type LiveDetail =
  { last_line: string } | { left_s: number; sent: number; passed: number; missed: number; requests: number };

/** A study at one moment, as far as a follower can see it. */
export interface Snapshot {
  name: string;
  /** Null until the study is resolved. */
  result: StudyResult | null;
  waitingFor: string | null;
  /** By trial id. */
  live: Record<number, LiveDetail>;
}

/** The live view. With too little room, the oldest finished trials give way. */
export function renderProgress(snapshot: Snapshot, maxLines = Infinity): string[] {
  const { result, waitingFor } = snapshot;
  const top = [headline(snapshot), ...(waitingFor ? [waitingText(waitingFor)] : [])].map(plain);
  if (!result || result.trials.length === 0) return top;

  const details = (trial: Trial): string[] => {
    const detail = trial.outcome === null ? snapshot.live[trial.id] : undefined;
    return detail ? [`    ${plain(liveText(detail))}`] : [];
  };
  const excess = top.length + 1 + sum(result.trials.map((trial) => 1 + details(trial).length)) - maxLines;
  const hidden = result.trials
    .filter(({ outcome }) => outcome !== null)
    .slice(0, excess > 0 ? excess + 1 : 0);
  const shown = result.trials.filter((trial) => !hidden.includes(trial));
  const [head = '', ...rows] = table([
    ['#', 'GPUs', 'state', 'config'],
    ...shown.map((trial) => [
      ...[trial.id, trial.gpus].map(String),
      outcomeText(trial),
      configText(trial, result.study.baseline),
    ]),
  ]);
  return [
    ...top,
    head,
    ...(hidden.length > 0 ? [`(${hidden.length} more)`] : []),
    ...shown.flatMap((trial, index) => [rows[index] ?? '', ...details(trial)]),
  ].slice(0, maxLines);
}

export function headline({ name, result }: Snapshot): string {
  if (!result) return `${name}: starting`;
  const { best, status, paused, finishing, simulated, elapsed_s } = result;
  const running = finishing ? 'finishing' : paused ? 'paused' : 'running';
  const left = status === 'running' && !paused ? timeLeftS(result) : null;
  const parts = [
    `${status === 'running' ? running : status}, ${timeSpan(elapsed_s)} in`,
    left !== null && `up to about ${timeSpan(left)} left`,
    best && `best ${figure(best.request_rate_per_gpu)} req/s/GPU (trial ${best.trial})`,
  ];
  return `${name}${simulated ? ' (simulated)' : ''}: ${parts.filter(Boolean).join(', ')}`;
}

export function liveText(detail: LiveDetail): string {
  if ('last_line' in detail) return detail.last_line || 'no log line yet';
  const { sent, requests, passed, missed, left_s } = detail;
  return `sent ${sent} of ${requests}, ${passed} passed, ${missed} missed, ${timeSpan(left_s)} left`;
}

export function waitingText(waitingFor: string): string {
  return /^waiting\b/i.test(waitingFor) ? waitingFor : `waiting for ${waitingFor}`;
}

/** Everything that has happened so far, one entry for each event. `key` tells an event that was already shown. */
export function eventsOf({ result }: Snapshot): { key: string; lines: string[] }[] {
  if (!result) return [];
  const label = result.simulated ? ' (simulated)' : '';
  const notes = [...result.study.notes, ...result.notes];
  const events = notes.map((note, index) => ({ key: `note ${index}`, lines: [`note: ${note}`] }));
  for (const trial of result.trials) {
    const add = (what: string, ...lines: string[]): number =>
      events.push({ key: `${trial.id} ${trial.started_at} ${what}`, lines });
    const name = `trial ${trial.id}`;
    add('start', `${name}: ${planText(trial, result.study.baseline)}`);
    for (const probe of trial.probes) {
      add(`probe ${probe.number}`, `${name}: probe ${probe.number}: ${probeText(probe)}${label}`);
    }
    if (trial.outcome === null) continue;
    const details = trialDetails(trial).map((line) => `  ${line}`);
    add('end', `${name} ended: ${outcomeText(trial)}${label}`, ...details);
  }
  return events;
}

/** The time that the rest of the budget would take at the pace so far. The search may stop sooner. */
export function timeLeftS(result: StudyResult): number {
  const { study, budget, elapsed_s } = result;
  const { search, load } = study.spec;
  const own = result.trials.filter(({ origin }) => origin === null);
  const running = own.filter(({ outcome }) => outcome === null);
  const ended = own.filter(({ outcome, probes }) => outcome !== null && probes.length > 0);
  const probingS = (trial: Trial): number => sum(trial.probes.map((probe) => probe.elapsed_s));
  const trialS =
    ended.length > 0
      ? mean(ended.map((trial) => trial.gpu_seconds / Math.max(1, trial.gpus)))
      : sum(study.trace.windows.map(({ replay_s }) => replay_s)) * (load ? 1 : search.max_probes);

  const confirmations = own.filter(({ purpose }) => purpose === 'confirmation').length;
  const searched = own.filter(({ outcome }) => outcome !== 'launch_failed').length - confirmations;
  const toSearch = confirmations > 0 ? 0 : Math.max(0, budget.max_trials - searched);
  // The best config and the baseline are each measured again, with no neighbour.
  const toConfirm = search.confirm ? Math.max(0, 2 - confirmations) : 0;
  const rounds = load || result.finishing ? 0 : toSearch / Math.max(1, running.length) + toConfirm;
  const inFlightS = Math.max(0, ...running.map((trial) => Math.max(trialS - probingS(trial), trialS / 10)));
  return Math.max(0, Math.min(inFlightS + rounds * trialS, (budget.max_duration ?? Infinity) - elapsed_s));
}
