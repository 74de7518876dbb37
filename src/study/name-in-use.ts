import { specDifferences } from '../spec/difference.js';
import type { Spec } from '../spec/schema.js';
import { InputError } from '../support/errors.js';
import { differingFields, type Fingerprint } from './fingerprint.js';

/** Refuses a spec that differs from the study that has its name. Nothing of that study is touched. */
export function nameInUse(name: string, differences: string[]): InputError {
  return otherSettings(`the study "${name}"`, differences, [
    'undo the change, to go on with it',
    `redline extend ${name} --trials N, for a larger budget`,
    `a new name with --seed-from ${name}, to build on its trials`,
    'a new name, to start afresh',
  ]);
}

export function otherSettings(what: string, differences: string[], waysOn: string[]): InputError {
  const lines = [
    `${what} exists with other settings:`,
    ...differences.map((difference) => `  ${difference}`),
    'Its results are untouched. The ways on:',
    ...waysOn.map((way) => `  ${way}`),
  ];
  return new InputError([{ key: 'name', message: lines.join('\n') }]);
}

/**
 * How a spec differs from the one that it would go on with. Where its files lie does not count, as fingerprints
 * compare what they hold. Nor does leaving out `seed_from`, which is read only once.
 */
export function settingDifferences(earlier: Spec, spec: Spec): string[] {
  return specDifferences(earlier, {
    ...spec,
    seed_from: spec.seed_from ?? earlier.seed_from,
    model: { ...spec.model, config: spec.model.config && (earlier.model.config ?? spec.model.config) },
    trace: { ...spec.trace, path: earlier.trace.path },
  });
}

export function fingerprintDifferences(before: Fingerprint, after: Fingerprint): string[] {
  return differingFields(before, after).map(
    (field) => `${field}: ${before[field] ?? 'not set'} -> ${after[field] ?? 'not set'}`,
  );
}
