import type { Study } from '../study/study.js';
import type { Conclusion, Outcome, Trial } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { bracketOf } from './bracket.js';
import { diagnose } from './diagnose.js';
import { contextOf } from './load-range.js';
import { brokeDown } from './next-probe.js';
import { geometricMean, scoredWindows, scoreOf } from './score.js';

export { brokeDown, scoreOf };

/** What to make of a trial that has run all its probes, or has its `failure` set. */
export function conclude(study: Study, trial: Trial): Conclusion {
  const cutShort = outcomeIfCutShort(trial);
  if (cutShort === 'canceled') return { outcome: cutShort, score: null, below: null, diagnosis: null };
  const diagnosis = diagnose(study, trial);
  if (cutShort) return { outcome: cutShort, score: null, below: null, diagnosis };

  const score = scoreOf(contextOf(study), trial);
  if (score) return { outcome: 'measured', score, below: null, diagnosis };
  const below = lostAt(trial);
  return { outcome: below === null ? 'infeasible' : 'outraced', score: null, below, diagnosis };
}

function outcomeIfCutShort(trial: Trial): Outcome | null {
  const kind = trial.failure?.kind;
  if (kind === 'operator_canceled' || kind === 'study_stopped') return 'canceled';
  if (kind) return trial.launch || trial.failure?.was_healthy ? 'crashed' : 'launch_failed';
  const hasVerdict = trial.probes.some((probe) => probe.verdict !== 'void') && !brokeDown(trial);
  return hasVerdict ? null : 'crashed';
}

/** The rate per GPU at which it lost its races. */
function lostAt(trial: Trial): number | null {
  if (trial.measurements[0]?.goal.kind !== 'race') return null;
  const rates = scoredWindows(trial).flatMap(([index]) => bracketOf(trial, index!).fail?.request_rate ?? []);
  return rates.length > 0 ? significant(geometricMean(rates) / trial.gpus, 6) : null;
}
