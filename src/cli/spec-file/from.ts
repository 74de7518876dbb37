import { dirname, resolve } from 'node:path';
import { imported, type Imported } from '../../recipes/import.js';
import { familyOf } from '../../recipes/meaning.js';
import { loadSelection, theOne } from '../../recipes/select.js';
import { adapterFor } from '../../engines/index.js';
import { adapterNamedBy } from '../../spec/engine-rules.js';
import { knobsOf, parseKnob, withKnobs } from '../../study/config.js';
import { describeProblem, InputError, type Problem } from '../../support/errors.js';
import { valueAt } from '../../support/plain-data.js';
import { isBranch } from './overrides.js';
import { absolutePaths } from './paths.js';
import { Literal } from './yaml.js';

const KEY = 'engine.from';

/** The `model` and `engine` of a spec whose baseline is this deployment. Its relative paths start from `folder`. */
export function baselineSections(
  { model, engine, command, config }: Imported,
  folder: string,
): { model: object; engine: object } {
  // The score is per GPU, so one copy of a server stands for any number.
  const flags = config.roles.server ? { args: config.args, env: config.env } : { roles: config.roles };
  const sections = {
    model: model === null ? {} : { id: model },
    engine: { kind: engine, ...(command && { command }), ...flags },
  };
  return absolutePaths(sections, () => [folder]).data as typeof sections;
}

export interface Expanded {
  data: unknown;
  /** What is still open in the data once its literals are settled. */
  problemsIn: (settled: unknown) => Problem[];
}

/** Replaces `engine.from` by the baseline of the deployment file that it names, under the spec's own keys. */
export async function withBaselineFile(data: unknown, folder: string): Promise<Expanded> {
  if (!isBranch(data) || !isBranch(data.engine) || !('from' in data.engine))
    return { data, problemsIn: () => [] };
  const { from, ...own } = data.engine;
  const refusal = (message: string, hint?: string): InputError =>
    new InputError([{ key: KEY, message }], hint);
  if (typeof from !== 'string' || from === '') throw refusal('expected the path of a deployment file');
  const kind = adapterNamedBy(data)?.kind;
  const found = await loadSelection(resolve(folder, from), { engine: kind })
    .then((selection) => imported(selection.recipe, theOne(selection)))
    .catch((error: unknown) => {
      throw error instanceof InputError
        ? refusal(error.problems.map(describeProblem).join('; '), error.hint)
        : error;
    });
  if (kind && familyOf(kind) !== familyOf(found.engine))
    throw refusal(`${from} runs ${found.engine}, but engine.kind is ${kind}`);
  const nameOf = (flag: string): string => adapterFor(found.engine).canonical(flag, true)[0];
  const command = kind === 'sim' ? null : found.command;
  const sections = baselineSections({ ...yieldingTo(own, found, nameOf), command }, dirname(found.file));
  return {
    data: layered(sections, { ...data, engine: own }, '', nameOf),
    problemsIn: (settled) => unresolvedIn(settled, found),
  };
}

/** A file's roles list all their own values, which would hide those that the spec gives to every role. */
function yieldingTo(
  own: Record<string, unknown>,
  found: Imported,
  nameOf: (flag: string) => string,
): Imported {
  const namesIn = (section: unknown): string[] => Object.keys(isBranch(section) ? section : {});
  const shared = [
    ...namesIn(own.args).map((flag) => `args.${nameOf(flag)}`),
    ...namesIn(own.env).map((name) => `env.${name}`),
  ];
  const hidden = Object.keys(found.config.roles).flatMap((role) =>
    shared.map((knob) => [`${role}.${knob}`, null] as const),
  );
  return { ...found, config: withKnobs(found.config, Object.fromEntries(hidden)) };
}

/** Maps merge down to the flags and variables, whose values are replaced whole. `null` removes. */
function layered(below: unknown, above: unknown, key: string, nameOf: (flag: string) => string): unknown {
  if (above instanceof Literal && above.source === '') return below ?? above;
  if (!isBranch(above)) return above;
  const under = isBranch(below) ? below : {};
  if (/^\.engine\.(roles\.\w+\.)?(args|env)$/.test(key)) {
    const replaced = Object.keys(above).map((name) => (key.endsWith('.args') ? nameOf(name) : name));
    const kept = Object.entries(under).filter(([name]) => !replaced.includes(name));
    const isRemoval = (value: unknown): boolean =>
      value instanceof Literal && value.value === null && value.source !== '';
    return Object.fromEntries([...kept, ...Object.entries(above).filter(([, value]) => !isRemoval(value))]);
  }
  const merged = Object.entries(above).map(
    ([name, value]) => [name, layered(under[name], value, `${key}.${name}`, nameOf)] as const,
  );
  return { ...under, ...Object.fromEntries(merged) };
}

function unresolvedIn(data: unknown, { unresolved, model, config }: Imported): Problem[] {
  return unresolved.flatMap((knob) => {
    const { role, section, name } = parseKnob(knob);
    const key = knob === 'model' ? 'model.id' : `engine.${role ? `roles.${role}.` : ''}${section}.${name}`;
    const value = knob === 'model' ? model : knobsOf(config)[knob];
    if (JSON.stringify(valueAt(data, key)) !== JSON.stringify(value)) return [];
    return [
      {
        key: KEY,
        message: `the file leaves a variable open in ${JSON.stringify(value)}; set ${key} in the spec`,
      },
    ];
  });
}
