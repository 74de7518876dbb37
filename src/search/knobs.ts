import type { Concept } from '../engines/adapter.js';
import { effectiveValue } from '../engines/config.js';
import { asNumber, setFlags, wordOf } from '../engines/flags.js';
import { adapterFor } from '../engines/index.js';
import type { FlagValue } from '../spec/schema.js';
import { type Config, type Knob, type KnobChange, parseKnob, rolesOf } from '../study/config.js';
import type { Study } from '../study/study.js';

// Configs and knobs by what they mean, whatever an engine calls them.

/** `other` is a flag or a variable that redline knows nothing of. */
export type Meaning = Concept | 'replicas' | 'other';

/** A meaning and the way that it moves. Switching on is `up`. */
export type Shift = `${Meaning} ${'up' | 'down'}`;

export const TOPOLOGY: readonly Meaning[] = [
  'tensor_parallel',
  'data_parallel',
  'pipeline_parallel',
  'expert_parallel',
  'replicas',
];

export function meaningOf({ spec }: Study, knob: Knob): Meaning {
  const { section, name } = parseKnob(knob);
  if (section !== 'args') return section === 'replicas' ? 'replicas' : 'other';
  const concept = Object.entries(adapterFor(spec.engine.kind).flags).find(([, flag]) => flag === name);
  return (concept?.[0] as Concept | undefined) ?? 'other';
}

export function shiftOf(study: Study, { knob, from, to }: KnobChange): Shift {
  // A size that nobody set and nobody knows, such as a model's own context, is taken to be the largest.
  const size = (value: FlagValue): number => (value === null ? Infinity : Number(value));
  const meaning = meaningOf(study, knob);
  // Some engines' switch turns the cache off.
  const isUp =
    meaning === 'prefix_cache'
      ? adapterFor(study.spec.engine.kind).layout({ [parseKnob(knob).name]: to }, study).prefixCache
      : size(to) > size(from);
  return `${meaning} ${isUp ? 'up' : 'down'}`;
}

/** The knob for a concept, in the same role as `beside`. */
export function knobFor({ spec }: Study, concept: Concept, beside: Knob = 'args.'): Knob {
  const { role } = parseKnob(beside);
  return `${role ? `${role}.` : ''}args.${adapterFor(spec.engine.kind).flags[concept] ?? ''}`;
}

/** The value that the engine runs with. Null if it is neither set nor known. */
export function valueOf(study: Study, config: Config, knob: Knob): FlagValue {
  return asNumber(effectiveValue(study.spec.engine.kind, config, knob, study) ?? null);
}

/** Every role's knobs as the engine runs with them, defaults included. */
export function settingsOf(study: Study, config: Config): Record<Knob, FlagValue> {
  const adapter = adapterFor(study.spec.engine.kind);
  const settings: Record<Knob, FlagValue> = {};
  for (const { name, replicas, args, env } of rolesOf(config)) {
    settings[`${name}.replicas`] = replicas;
    const all = { ...adapter.defaults(args, study), ...setFlags(args) };
    // One GPU holds all experts either way.
    if (adapter.flags.expert_parallel && adapter.gpus(args, study) === 1) {
      all[adapter.flags.expert_parallel] = false;
    }
    for (const [flag, value] of Object.entries(all)) settings[`${name}.args.${flag}`] = asNumber(value);
    for (const [variable, value] of Object.entries(env)) {
      if (typeof value === 'object' && 'inherit' in value) continue;
      settings[`${name}.env.${variable}`] = asNumber(wordOf(value));
    }
  }
  return settings;
}

/** The same text for configs that an engine runs alike. */
export function configKey(study: Study, config: Config): string {
  return JSON.stringify(Object.entries(settingsOf(study, config)).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function describeChanges(changes: KnobChange[]): string {
  const words = (value: FlagValue): string => (value === null ? 'unset' : wordOf(value));
  return changes
    .map(({ knob, from, to }) => `${knob.replace(/^args\./, '')} ${words(from)} -> ${words(to)}`)
    .join(', ');
}
