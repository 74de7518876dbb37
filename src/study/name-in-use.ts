import { InputError } from '../support/errors.js';

/** Refuses a spec that differs from the study that has its name. Nothing of that study is touched. */
export function nameInUse(name: string, differences: string[]): InputError {
  const lines = [
    `the study "${name}" exists with other settings:`,
    ...differences.map((difference) => `  ${difference}`),
    'Its results are untouched. The ways on:',
    '  undo the change, to go on with it',
    `  redline extend ${name} --trials N, for a larger budget`,
    `  a new name with --seed-from ${name}, to build on its trials`,
    '  a new name, to start afresh',
  ];
  return new InputError([{ key: 'name', message: lines.join('\n') }]);
}
