import { isEvaluation } from '../quality/evaluation-trial.js';
import { hasLastingFault, isIncurable } from '../search/faults.js';
import { valueOf } from '../search/knobs.js';
import { minBy } from '../support/numbers.js';
import { changesBetween, sameValue } from './config.js';
import { differingFields, fingerprintOf } from './fingerprint.js';
import type { StudyResult } from './result.js';
import type { Study } from './study.js';
import { isGuideOnly, type Trial } from './trial.js';

/** Beyond this many differing fields, an earlier baseline is simply another study. */
const NEAR_MISS_FIELDS = 3;

const UNKNOWN_BUILD =
  "the engine's build cannot be told from a patched one; set engine.revision, or measure again with --fresh";

/** A trial of an earlier study as this study sees it, with the fingerprint fields that differ. */
export function imported(trial: Trial, source: StudyResult, into: Study): Trial {
  const { config, origin } = trial;
  const differs = differingFields(fingerprintOf(source.study, config), fingerprintOf(into, config));
  differs.push(...limitsBroken(trial, into));
  return {
    ...trial,
    origin: {
      study: origin?.study ?? source.name,
      trial: origin?.trial ?? trial.id,
      measured_at: origin?.measured_at ?? trial.ended_at ?? trial.started_at,
      differs: [...new Set([...(origin?.differs ?? []), ...differs])],
      note: into.engine.revision === null ? UNKNOWN_BUILD : null,
    },
  };
}

/** The trials of an earlier study that say something about their configs, and a sentence on them. */
export function seedTrials(
  source: StudyResult,
  into: Study,
  fresh: boolean,
): { trials: Trial[]; note: string } {
  const isBaselineHere = (trial: Trial): boolean =>
    differingFields(fingerprintOf(into, trial.config), fingerprintOf(into, into.baseline)).length === 0;
  // A lost race gives the baseline no score to compare with.
  const needsMeasuring = (trial: Trial): boolean =>
    isBaselineHere(trial) && (fresh || trial.outcome === 'outraced');
  const trials = source.trials
    .filter((trial) => isTelling(trial) && !needsMeasuring(trial))
    .map((trial) => imported(trial, source, into))
    .map((trial): Trial =>
      trial.purpose === 'baseline' && !isBaselineHere(trial) ? { ...trial, purpose: 'search' } : trial,
    );
  const guides = trials.filter(isGuideOnly);
  const fields = [...new Set(guides.flatMap(({ origin }) => origin?.differs ?? []))].join(', ');
  const caveat =
    guides.length > 0 ? ` ${guides.length} only guide the search, as they differ in ${fields}.` : '';
  return { trials, note: `Imported ${trials.length} trials from ${source.name}.${caveat}` };
}

/** Crashes count too, or a config whose confirmation ran out of memory could win the next study. */
function isTelling(trial: Trial): boolean {
  if (trial.outcome === null || trial.cut_short || isEvaluation(trial)) return false;
  return trial.failure ? hasLastingFault(trial) && !isIncurable(trial) : true;
}

/** The limits of this study that an imported config breaks, so that it must not win here. */
function limitsBroken({ config, gpus }: Trial, study: Study): string[] {
  const isInSpace = changesBetween(study.baseline, config).every(({ knob }) =>
    [valueOf(study, study.baseline, knob), ...(study.space[knob] ?? [])].some((value) =>
      sameValue(value, valueOf(study, config, knob)),
    ),
  );
  return [...(gpus > study.hardware.gpus ? ['hardware.gpus'] : []), ...(isInSpace ? [] : ['search.space'])];
}

export interface EarlierBaseline {
  source: StudyResult;
  trial: Trial;
  differs: string[];
}

/** Other studies' baselines that are measured or in flight, newest first, compared with this one. */
export function earlierBaselines(results: StudyResult[], study: Study, baseline: Trial): EarlierBaseline[] {
  const wanted = fingerprintOf(study, baseline.config);
  return results
    .filter(({ name }) => name !== study.spec.name)
    .flatMap((source) => source.trials.map((trial) => ({ source, trial })))
    .filter(({ trial }) => trial.purpose === 'baseline' && !isGuideOnly(trial) && !trial.cut_short)
    .filter(
      ({ trial: { outcome } }) => outcome === null || outcome === 'measured' || outcome === 'infeasible',
    )
    .map((found) => ({
      ...found,
      differs: differingFields(fingerprintOf(found.source.study, found.trial.config), wanted),
    }))
    .sort((a, b) => b.trial.started_at.localeCompare(a.trial.started_at));
}

/** Says why the most alike of the earlier baselines was not reused. */
export function nearMissNote(earlier: EarlierBaseline[]): string | null {
  const near = earlier.filter(({ differs }) => differs.length > 0 && differs.length <= NEAR_MISS_FIELDS);
  const nearest = minBy(near, ({ differs }) => differs.length);
  if (!nearest) return null;
  return `The baseline of ${nearest.source.name} was not reused: it differs in ${nearest.differs.join(', ')}.`;
}
