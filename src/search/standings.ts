import type { History, Study } from '../study/study.js';
import { isGuideOnly, type Score, type Trial } from '../study/trial.js';
import { significant, sum } from '../support/numbers.js';
import { hasLastingFault, isIncurable } from './faults.js';
import { configKey } from './knobs.js';
import { limitOf } from './limit.js';
import { geometricMean } from './score.js';

/** A confirmation that finds no pass down to this share of the search's score contradicts it. */
const CONTRADICTION = 0.75;

/** With `launches`, the score is the geometric mean of theirs. */
export type Scored = Trial & { score: Score; launches?: Scored[] };

/** What the study knows of one config. */
export interface Entry {
  /** The trial that speaks for it. */
  trial: Trial;
  /** The last confirmation since then, whatever became of it, repeats aside. */
  confirmation?: Trial;
  /** Further confirmations after one with a score, unless they speak against the config. */
  repeats?: Trial[];
  /** Why it cannot win whatever its scores, if any of its trials says so. */
  disqualified?: string;
}

/** A config that may win. */
export interface Candidate extends Entry {
  trial: Scored;
}

export interface Standings {
  /** By `configKey`. */
  entries: Map<string, Entry>;
  baseline: Entry | undefined;
  /** The baseline, if it has a score to reckon a gain from. It need not be able to win. */
  reference: Candidate | undefined;
  /** Highest search score first. The first is the incumbent. */
  candidates: Candidate[];
}

export function standingsOf({ study, trials }: Pick<History, 'study' | 'trials'>): Standings {
  const entries = new Map<string, Entry>();
  for (const trial of trials.filter(counts)) {
    const key = configKey(study, trial.config);
    entries.set(key, updated(entries.get(key), trial));
  }
  const standing = [...entries.values()].filter(
    (entry): entry is Candidate => isScored(entry.trial) && !isRefuted(study, entry),
  );
  const candidates = standing.filter((entry) => entry.disqualified === undefined);
  candidates.sort((a, b) => perGpu(b.trial) - perGpu(a.trial));
  // A baseline that was retried with corrected flags stands in for the one that failed.
  const written = entries.get(configKey(study, study.baseline));
  const latest = trials.findLast((trial) => trial.purpose === 'baseline' && trial.origin === null);
  const baseline =
    latest && !isScored(written?.trial) ? entries.get(configKey(study, latest.config)) : written;
  return { entries, baseline, reference: standing.find((entry) => entry === baseline), candidates };
}

function updated(entry: Entry | undefined, trial: Trial): Entry {
  const disqualified = entry?.disqualified ?? trial.disqualified;
  if (entry && trial.purpose === 'confirmation') {
    const isRepeat =
      isScored(entry.confirmation) && !hasLastingFault(trial) && trial.outcome !== 'infeasible';
    if (isRepeat) return { ...entry, repeats: [...(entry.repeats ?? []), trial], disqualified };
    // A config that narrowly lost its race gets its first score here.
    const speaker = isScored(trial) && !isScored(entry.trial) ? trial : entry.trial;
    return { trial: speaker, confirmation: trial, disqualified };
  }
  return !entry || supersedes(trial, entry.trial) ? { trial, disqualified } : { ...entry, disqualified };
}

/** The trial whose score is reported for the config. */
export function reported({ trial, confirmation, repeats = [] }: Candidate): Scored {
  if (!isScored(confirmation)) return trial;
  const launches = [confirmation, ...repeats.filter(isScored)];
  if (launches.length === 1) return confirmation;
  const scores = launches.map(({ score }) => score);
  const rate = geometricMean(scores.map((score) => score.request_rate));
  const score: Score = {
    request_rate: significant(rate, 6),
    request_rate_per_gpu: significant(rate / trial.gpus, 6),
    pass_rate: Math.min(...scores.map((one) => one.pass_rate)),
    requests: sum(scores.map((one) => one.requests)),
    at_least: scores.some((one) => one.at_least),
    rough: scores.every((one) => one.rough),
  };
  return { ...confirmation, score, launches };
}

export function isScored(trial: Trial | undefined): trial is Scored {
  return trial?.outcome === 'measured' && trial.score !== null;
}

export function perGpu(trial: Scored): number {
  return trial.score.request_rate_per_gpu;
}

export function isInFlight(trial: Trial): boolean {
  return trial.outcome === null;
}

/** Its confirmation crashed, or passed at no load even well below the search's score. */
export function isRefuted(study: Study, { trial, confirmation }: Entry): boolean {
  if (confirmation?.outcome !== 'infeasible')
    return confirmation !== undefined && hasLastingFault(confirmation);
  return !isScored(trial) || (limitOf(study, confirmation) ?? 0) < CONTRADICTION * perGpu(trial);
}

/** Another study's mishaps, such as a missing model or a canceled trial, say nothing about a config. */
function counts(trial: Trial): boolean {
  if (trial.origin === null) return true;
  return !isGuideOnly(trial) && hasResult(trial) && !isIncurable(trial);
}

function hasResult(trial: Trial): boolean {
  return trial.failure ? hasLastingFault(trial) : !isInFlight(trial) && trial.outcome !== 'canceled';
}

/** A later trial replaces an earlier one, but a score gives way only to another score, or to a failure under load. */
function supersedes(later: Trial, earlier: Trial): boolean {
  return !isScored(earlier) || (hasResult(later) && later.probes.length > 0 && later.outcome !== 'outraced');
}
