import type { FlagValue } from '../spec/schema.js';
import { type Config, type Knob, type KnobChange, parseKnob, sameValue } from '../study/config.js';
import type { Study } from '../study/study.js';
import { type Failure, type FailureKind, isGuideOnly, isPassingFault, type Trial } from '../study/trial.js';
import { meaningOf, settingsOf, type Shift, shiftOf } from './knobs.js';

// What failed launches and crashes say about other configs.

/** For each way of running out of memory, what may cure it, most likely first. */
const MORE_ROOM: Shift[] = [
  'tensor_parallel up',
  'pipeline_parallel up',
  'expert_parallel up',
  'max_context down',
  'max_batched_tokens down',
  'max_sequences down',
];
const MEMORY_CURES: Partial<Record<FailureKind, Shift[]>> = {
  out_of_memory: ['memory_fraction down', ...MORE_ROOM],
  no_room_for_kv: ['memory_fraction up', ...MORE_ROOM],
  context_too_long: ['max_context down', 'memory_fraction up', ...MORE_ROOM],
};

/** How often a value that was to blame for one failure brings down another config too. */
const RECURRENCE = 0.6;

const NOT_THE_ENGINE: readonly FailureKind[] = ['measurement_broke', 'operator_canceled', 'study_stopped'];

export function isMemoryFault(kind: FailureKind): boolean {
  return kind in MEMORY_CURES;
}

/** The trial's config is to blame, and would fail again. */
export function hasLastingFault({ failure, outcome }: Trial): boolean {
  if (!failure || NOT_THE_ENGINE.includes(failure.kind)) return false;
  return outcome === 'crashed' || !isPassingFault(failure.kind);
}

/** No move can help: the command, the model or the measurement itself is at fault. */
export function isIncurable({ failure, outcome, probes }: Trial): boolean {
  if (!failure || outcome === 'canceled') return false;
  if (failure.kind === 'measurement_broke') return true;
  const diedUnderLoad = outcome === 'crashed' && probes.length > 0;
  const mayPass = isPassingFault(failure.kind) || isMemoryFault(failure.kind);
  return !diedUnderLoad && !mayPass && failure.kind !== 'illegal_config';
}

/** What may cure a memory fault, most likely first. Undefined for any other failure. */
export function memoryCures(study: Study, kind: FailureKind): Shift[] | undefined {
  const cures = MEMORY_CURES[kind];
  // Data-parallel ranks share out a model's experts, but each holds a whole dense model.
  return cures && study.model?.experts !== null ? [...cures, 'data_parallel up'] : cures;
}

/** Whether the failure's message or log lines name this knob, in any spelling. */
export function namesKnob({ message, log_lines }: Failure, knob: Knob): boolean {
  const plain = (text: string): string => ` ${text.toLowerCase().replace(/[^a-z0-9]+/g, ' ')} `;
  const { name } = parseKnob(knob);
  return name !== '' && plain([message, ...log_lines].join(' ')).includes(plain(name));
}

/** Tells the configs that these trials' failures rule out. */
export function doomedBy(study: Study, trials: Trial[]): (config: Config) => boolean {
  const worked = settingsThatWorked(study, trials);
  const rules = trials.filter(hasLastingFault).map((trial) => ruleFrom(study, trial, worked));
  return (config) => {
    const settings = settingsOf(study, config);
    return rules.some((rule) => rule(settings));
  };
}

/**
 * The chance that a config shares no cause with an earlier failure. A trial may have had several new values, and
 * the blame for its failure is shared between those that have never worked.
 */
export function chanceToRun(study: Study, trials: Trial[]): (config: Config) => number {
  const own = trials.filter((trial) => !isGuideOnly(trial));
  const worked = settingsThatWorked(study, own);
  const suspicions = own.filter(hasLastingFault).map(({ config, failure }) => {
    const untried = Object.entries(settingsOf(study, config)).filter(
      ([knob, value]) => !worked.some((settings) => sameValue(settings[knob], value)),
    );
    const likely = untried.filter(
      ([knob]) => meaningOf(study, knob) === (isMemoryFault(failure!.kind) ? 'memory_fraction' : 'other'),
    );
    return likely.length > 0 ? likely : untried;
  });
  return (config) => {
    const settings = suspicions.length > 0 ? settingsOf(study, config) : {};
    return suspicions.reduce((chance, suspects) => {
      const shared = suspects.filter(([knob, value]) => sameValue(settings[knob], value));
      return chance * (1 - (RECURRENCE * shared.length) / Math.max(1, suspects.length));
    }, 1);
  };
}

type Settings = Record<Knob, FlagValue>;

function settingsThatWorked(study: Study, trials: Trial[]): Settings[] {
  return trials
    .filter((trial) => trial.probes.length > 0 && !hasLastingFault(trial))
    .map((trial) => settingsOf(study, trial.config));
}

function ruleFrom(study: Study, trial: Trial, worked: Settings[]): (settings: Settings) => boolean {
  const failed = settingsOf(study, trial.config);
  const cures = trial.failure && memoryCures(study, trial.failure.kind);
  if (cures) {
    const mayCure = (change: KnobChange): boolean =>
      meaningOf(study, change.knob) === 'other' || cures.includes(shiftOf(study, change));
    return (settings) => !differences(failed, settings).some(mayCure);
  }
  // The cause is unknown, so the blame goes to what sets it apart from the most similar config that worked.
  const [suspects] = worked.map((other) => differences(other, failed)).sort((a, b) => a.length - b.length);
  return (settings) => !!suspects?.length && suspects.every(({ knob, to }) => sameValue(settings[knob], to));
}

function differences(from: Settings, to: Settings): KnobChange[] {
  return Object.keys({ ...from, ...to })
    .filter((knob) => !sameValue(from[knob], to[knob]))
    .map((knob) => ({ knob, from: from[knob] ?? null, to: to[knob] ?? null }));
}
