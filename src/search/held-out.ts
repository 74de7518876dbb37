import type { Answer } from '../study/result.js';
import type { Study } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { significant } from '../support/numbers.js';
import { bracketOf } from './bracket.js';
import { limitAt } from './limit.js';
import { geometricMean } from './score.js';

type Gains = NonNullable<Answer['held_out']>;

/** Held-out limits are coarse, so only ratios under these are losses: over all the windows, and on any one. */
const LOSS = { overall: 0.95, single: 0.7 };

/** One confirmation over another, per GPU, on each held-out window where at least one of them passed. */
export function heldOutGains(study: Study, trial: Trial | undefined, baseline: Trial | undefined): Gains {
  if (!trial || !baseline || trial === baseline) return [];
  return trial.measurements.flatMap(({ use, window }, index) => {
    const other = baseline.measurements.findIndex(
      (m) => m.use === use && m.window.start_s === window.start_s,
    );
    if (use !== 'held_out' || other < 0) return [];
    const [own, base] = [limitAt(study, trial, index), limitAt(study, baseline, other)];
    const onePassed = bracketOf(trial, index).pass ?? bracketOf(baseline, other).pass;
    return own && base && onePassed ? [{ window, ratio: significant(own / base, 3) }] : [];
  });
}

export function isLoss(gains: Gains): boolean {
  const ratios = gains.map(({ ratio }) => ratio);
  return ratios.length > 0 && (geometricMean(ratios) < LOSS.overall || Math.min(...ratios) < LOSS.single);
}
