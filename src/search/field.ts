import { contextOf, illegalReasons, totalGpus } from '../engines/config.js';
import { changesBetween, type Config, sameValue } from '../study/config.js';
import type { History, Study } from '../study/study.js';
import { isGuideOnly, type Trial } from '../study/trial.js';
import { memoryProblems } from '../twin/feasibility.js';
import { doomedBy } from './faults.js';
import { configKey, describeChanges, valueOf } from './knobs.js';
import { canWin } from './plans.js';
import { type Standings, standingsOf } from './standings.js';

/** What a history leaves open to the search. */
export interface Field extends Standings {
  study: Study;
  trials: Trial[];
  /** Why a legal config is not worth a launch, going by its memory and by the trials so far. Null if it is. */
  ruledOut(config: Config): string | null;
}

export function fieldOf({ study, trials }: History, standings: Standings): Field {
  const standing = [...standings.entries.values()].flatMap(({ trial, confirmation }) =>
    confirmation ? [trial, confirmation] : [trial],
  );
  const isDoomed = doomedBy(study, standing);
  const incumbent = standings.candidates[0]?.trial;
  const own = trials.filter((trial) => !isGuideOnly(trial));
  const ruledOut = (config: Config): string | null => {
    if (isDoomed(config)) return 'an earlier trial failed in a way that this config would too';
    if (incumbent && !canWin(study, totalGpus(study.spec.engine.kind, config, study), incumbent)) {
      return `even at the top of the load range it would not beat trial ${incumbent.id}`;
    }
    return memoryProblems(study, config, own)[0]?.message ?? null;
  };
  return { ...standings, study, trials, ruledOut };
}

/** Why the search may not launch this config, in words. Null if it may. */
export function whyNotLaunch(history: History, config: Config): string | null {
  const { study } = history;
  const field = fieldOf(history, standingsOf(history));
  const known = field.entries.get(configKey(study, config))?.trial;
  if (known) return `it is the config of trial ${known.id}`;
  return whyOutside(field, config) ?? whyIllegal(study, config) ?? field.ruledOut(config);
}

export function whyIllegal(study: Study, config: Config): string | null {
  const { kind } = study.spec.engine;
  const reasons = illegalReasons(kind, config, study);
  if (reasons.length > 0) return reasons.join('; ');
  const context = (of: Config): number => contextOf(kind, of, study);
  // A config must not win by refusing the longest requests.
  const longest = Math.max(...study.trace.windows.map((window) => window.max_total_tokens));
  const needed = Math.min(longest, context(study.baseline));
  return context(config) >= needed
    ? null
    : `its context of ${context(config)} tokens is short of the ${needed} needed`;
}

/** It must differ from the baseline, or from a config that an operator launched, only by values of the space. */
function whyOutside({ study, trials }: Field, config: Config): string | null {
  const byHand = trials.filter(({ purpose, origin }) => !origin && /^(baseline|manual)$/.test(purpose));
  const strays = [study.baseline, ...byHand.map((trial) => trial.config)].map((root) =>
    changesBetween(root, config).filter(({ knob }) => {
      const value = valueOf(study, config, knob);
      return ![valueOf(study, root, knob), ...(study.space[knob] ?? [])].some((one) => sameValue(one, value));
    }),
  );
  return strays.some((changes) => changes.length === 0)
    ? null
    : `it leaves the space: ${describeChanges(strays[0]!)}`;
}
