import { answer } from '../search/answer.js';
import { configKey } from '../search/knobs.js';
import type { EvaluationSpec } from '../spec/sections/quality.js';
import type { Config } from '../study/config.js';
import type { Answer, Decision, Ranked } from '../study/result.js';
import type { History } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { isEvaluation } from './evaluation-trial.js';
import { significant } from '../support/numbers.js';

export const UNCHECKED = 'The best config has not passed the quality gate.';

/** The search's next step, with the evaluations that its answer needs before the study may end. */
export function gatedStep(history: History, propose: (history: History) => Decision): Decision {
  if (history.trials.some((trial) => isEvaluation(trial) && trial.outcome === null)) return { kind: 'wait' };
  const seen = asTheSearchSeesIt(history);
  const decision = propose(seen);
  if (decision.kind !== 'stop' || decision.failed) return decision;
  const { best, changes } = answer(seen);
  if (!history.study.spec.quality || !best || changes.length === 0) return decision;

  for (const subject of [baselineSubject(history), best]) {
    const evaluated = subject && lastEvaluation(history, subject.config);
    if (!subject || !evaluated) return evaluate(subject, best);
    if (evaluated.failure) {
      const why = `trial ${evaluated.id} gave no scores (${evaluated.failure.message})`;
      return { kind: 'stop', failed: true, reason: `the quality of the winner is unchecked: ${why}` };
    }
  }
  return decision;
}

/** The search's answer, in which a config that the gate has refused cannot win. */
export function gatedAnswer(history: History): Answer {
  const seen = asTheSearchSeesIt(history);
  const found = answer(seen);
  if (!history.study.spec.quality) return found;
  const refusals = history.trials.filter(isEvaluation).flatMap((trial) => {
    const refusal = refusalOf(history, trial.config);
    return refusal && trial === lastEvaluation(history, trial.config)
      ? `Trial ${trial.confirms} was refused: ${refusal}.`
      : [];
  });
  const isChecked = !found.best || found.changes.length === 0 || scoresOf(history, found.best.config);
  const unchecked = isChecked ? [] : [UNCHECKED];
  return { ...found, doubts: [...unchecked, ...refusals, ...found.doubts] };
}

/** Without the evaluations, and with their verdicts on the trials of each config. */
export function asTheSearchSeesIt(history: History): History {
  if (!history.trials.some(isEvaluation)) return history;
  const trials = history.trials
    .filter((trial) => !isEvaluation(trial))
    .map((trial) => ({ ...trial, disqualified: trial.disqualified ?? refusalOf(history, trial.config) }));
  return { ...history, trials };
}

type Subject = Pick<Ranked, 'trial' | 'config' | 'gpus'>;

function baselineSubject({ trials }: History): Subject | undefined {
  const trial = trials.findLast(({ purpose, launch }) => purpose === 'baseline' && launch);
  return trial && { trial: trial.id, config: trial.config, gpus: trial.gpus };
}

function evaluate(subject: Subject | undefined, best: Ranked): Decision {
  if (!subject) {
    const reason = `the quality of trial ${best.trial} is unchecked: the baseline never ran, so it has no scores to compare with`;
    return { kind: 'stop', failed: true, reason };
  }
  const { trial, config, gpus } = subject;
  const reason = `scores the answers of trial ${trial}, ${subject === best ? 'the best so far' : 'the baseline'}`;
  const plan = { reason, config, gpus, alone: false, measurements: [], confirms: trial };
  return { kind: 'launch', plan: { ...plan, purpose: 'confirmation' } };
}

/** Imported evaluations do not count: the fingerprint does not cover their commands. */
function lastEvaluation({ study, trials }: History, config: Config): Trial | undefined {
  const key = configKey(study, config);
  return trials.findLast(
    (trial) => isEvaluation(trial) && !trial.origin && configKey(study, trial.config) === key,
  );
}

function scoresOf(history: History, config: Config): Record<string, number> | undefined {
  const trial = lastEvaluation(history, config);
  return trial?.outcome === 'measured' ? trial.quality : undefined;
}

function refusalOf(history: History, config: Config): string | undefined {
  const baseline = baselineSubject(history);
  const trial = lastEvaluation(history, config);
  if (!baseline || !trial || trial === lastEvaluation(history, baseline.config)) return undefined;
  if (trial.failure?.was_healthy) return `its engine went down during an evaluation (${trial.failure.kind})`;
  const [before, after] = [scoresOf(history, baseline.config), scoresOf(history, config)];
  if (!before || !after) return undefined;
  const drops = (history.study.spec.quality ?? []).flatMap((spec) => dropIn(spec, before, after));
  return drops.join('; ') || undefined;
}

function dropIn(
  spec: EvaluationSpec,
  before: Record<string, number>,
  after: Record<string, number>,
): string[] {
  const { name, tolerance, lower_is_better } = spec;
  const [from = NaN, to = NaN] = [before[name], after[name]];
  // Rounded, so that 0.8 to 0.7 is a drop of exactly 0.1.
  const drop = significant(lower_is_better ? to - from : from - to, 10);
  return drop <= tolerance
    ? []
    : [`${name} went from ${from} to ${to}, beyond the tolerance of ${tolerance}`];
}
