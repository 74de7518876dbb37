import type { History, Study } from '../study/study.js';
import { isGuideOnly, type Score, type Trial } from '../study/trial.js';
import { maxBy } from '../support/numbers.js';
import { hasLastingFault, isIncurable } from './faults.js';
import { configKey } from './knobs.js';
import { scoreInterval } from './noise.js';

export type Scored = Trial & { score: Score };

/** What the study knows of one config. */
export interface Entry {
  /** The trial that speaks for it. */
  trial: Trial;
  /** The last confirmation since then, whatever became of it. */
  confirmation?: Trial;
}

/** A config that may win. */
export interface Candidate extends Entry {
  trial: Scored;
}

export interface Standings {
  /** By `configKey`. */
  entries: Map<string, Entry>;
  baseline: Entry | undefined;
  /** Highest search score first. The first is the incumbent. */
  candidates: Candidate[];
}

export function standingsOf({ study, trials }: Pick<History, 'study' | 'trials'>): Standings {
  const entries = new Map<string, Entry>();
  for (const trial of trials.filter(counts)) {
    const key = configKey(study, trial.config);
    const entry = entries.get(key);
    if (entry && trial.purpose === 'confirmation') entry.confirmation = trial;
    else if (!entry || supersedes(trial, entry.trial)) entries.set(key, { trial });
  }
  const candidates = [...entries.values()].filter(isCandidate);
  candidates.sort((a, b) => perGpu(b.trial) - perGpu(a.trial));
  // A baseline that was retried with corrected flags stands in for the one that failed.
  const written = entries.get(configKey(study, study.baseline));
  const latest = trials.findLast((trial) => trial.purpose === 'baseline' && trial.origin === null);
  const baseline =
    latest && !isScored(written?.trial) ? entries.get(configKey(study, latest.config)) : written;
  return { entries, baseline, candidates };
}

/**
 * The incumbent until it is confirmed. From then on confirmed scores decide; a score that was not confirmed
 * is likely too high, and competes with the low end of its interval.
 */
export function leaderOf(study: Study, { candidates }: Standings): Candidate | undefined {
  const [incumbent] = candidates;
  if (!incumbent || !isScored(incumbent.confirmation)) return incumbent;
  return maxBy(candidates, ({ trial, confirmation }) =>
    isScored(confirmation) ? perGpu(confirmation) : scoreInterval(study, trial)[0],
  );
}

/** The trial whose score is reported for the config. */
export function reported({ trial, confirmation }: Candidate): Scored {
  return isScored(confirmation) ? confirmation : trial;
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

/** Its confirmation crashed, or passed at no load. */
export function isRefuted({ confirmation }: Entry): boolean {
  return (
    confirmation !== undefined && (hasLastingFault(confirmation) || confirmation.outcome === 'infeasible')
  );
}

function isCandidate(entry: Entry): entry is Candidate {
  return isScored(entry.trial) && !isRefuted(entry);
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
