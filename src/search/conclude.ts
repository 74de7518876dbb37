import type { Probe } from '../study/probe.js';
import type { Study } from '../study/study.js';
import type { Conclusion, Outcome, Trial } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { bracketOf } from './bracket.js';
import { diagnose } from './diagnose.js';
import { contextOf } from './load-range.js';
import { brokeDown } from './next-probe.js';
import { scoreOf } from './score.js';

export { brokeDown, scoreOf };

/** What to make of a trial that has run all its probes, or has its `failure` set. */
export function conclude(study: Study, trial: Trial): Conclusion {
  const cutShort = outcomeIfCutShort(trial);
  if (cutShort === 'canceled') return { outcome: cutShort, score: null, below: null, diagnosis: null };
  const diagnosis = diagnose(study, trial);
  if (cutShort) return { outcome: cutShort, score: null, below: null, diagnosis };

  const score = scoreOf(contextOf(study), trial);
  if (score) return { outcome: 'measured', score, below: null, diagnosis };
  const lost = lostRace(trial);
  if (!lost) return { outcome: 'infeasible', score: null, below: null, diagnosis };
  return {
    outcome: 'outraced',
    score: null,
    below: significant(lost.request_rate / trial.gpus, 6),
    diagnosis,
  };
}

function outcomeIfCutShort(trial: Trial): Outcome | null {
  const kind = trial.failure?.kind;
  if (kind === 'operator_canceled' || kind === 'study_stopped') return 'canceled';
  if (kind) return trial.launch || trial.failure?.was_healthy ? 'crashed' : 'launch_failed';
  const hasVerdict = trial.probes.some((probe) => probe.verdict !== 'void') && !brokeDown(trial);
  return hasVerdict ? null : 'crashed';
}

function lostRace(trial: Trial): Probe | undefined {
  return trial.measurements[0]?.goal.kind === 'race' ? bracketOf(trial, 0).fail : undefined;
}
