import { type Variant, withVariant } from '../matrix/input.js';
import type { Part } from '../matrix/matrix.js';
import type { FlagValue } from '../spec/schema.js';
import { isKnob, parseKnob } from '../study/config.js';
import { valueAt } from '../support/plain-data.js';
import type { Edit } from './spec.js';

// Knobs, as a search space names them, laid over a spec that is not parsed yet.

/** The sections with a matrix's edit over them. A role's knob passes by a recipe that lacks the role. */
export function edited(sections: Record<string, unknown>, edit: Edit): Record<string, unknown> {
  return Object.entries(edit ?? {})
    .filter(([knob]) => reaches(knob, sections))
    .toSorted(([a], [b]) => pathOf(a).length - pathOf(b).length)
    .map(([knob, value]) => knobLayer(knob, value))
    .reduce(withVariant, sections);
}

export function knobPlaces(edit: Edit): Part['keys'] {
  return Object.fromEntries(Object.keys(edit ?? {}).map((knob) => [specKey(knob), `matrix.edit.${knob}`]));
}

export function reaches(knob: string, sections: unknown): boolean {
  const [first, role] = pathOf(knob);
  return first !== 'roles' || role === 'server' || valueAt(sections, `engine.roles.${role}`) !== undefined;
}

/** A knob's value as a spec would write it. */
export function knobLayer(knob: string, value: FlagValue): Omit<Variant, 'name'> {
  const engine = pathOf(knob).reduceRight<unknown>((inner, name) => ({ [name]: inner }), value);
  return { engine: engine as Variant['engine'] };
}

export function specKey(knob: string): string {
  return ['engine', ...pathOf(knob)].join('.');
}

function pathOf(knob: string): string[] {
  const { role, section, name } = parseKnob(isKnob(knob) ? knob : `args.${knob}`);
  return [...(role ? ['roles', role] : []), section, ...(name ? [name] : [])];
}
