import { z } from 'zod';
import { adapterNamedBy } from '../spec/engine-rules.js';
import { parseSpec } from '../spec/parse.js';
import type { Spec } from '../spec/schema.js';
import { sizeProblem } from '../spec/size.js';
import { inPlainWords, problemsOf } from '../spec/wording.js';
import { describeProblem, InputError, type Problem } from '../support/errors.js';
import { childrenOf, isMap, valueAt } from '../support/plain-data.js';
import { inInput, type Part } from './matrix.js';

// What the specs of a comparison and of a sweep share. Each row becomes a study's spec, and is checked as one.

/** The rows' specs travel in one Temporal payload of 2 MiB, with their fingerprints and their results. */
const MAX_PARTS_CHARACTERS = 256 * 1024;

type Fields = Record<string, unknown>;

/** A map with no other keys. */
export function keyed<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = `the keys here are ${Object.keys(shape).join(', ')}`;
  return z.strictObject(shape, { error: ({ code }) => (code === 'unrecognized_keys' ? known : undefined) });
}

/** Checked later, as part of a study's spec. */
export const passedOn = z.unknown().optional();
export const sharedSections = { name: passedOn, model: passedOn, engine: passedOn, hardware: passedOn };

export const label = z.string().trim().min(1).max(100);

const section = z.record(z.string(), z.unknown()).nullish();
/** A name, and what it changes in the shared sections. */
export const variantKeys = { name: label, model: section, engine: section, hardware: section };
export type Variant = z.output<z.ZodObject<typeof variantKeys>>;

/** The input's own keys. Throws an InputError with every problem among them. */
export function parseOuter<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const tooBig = sizeProblem(input);
  if (tooBig) throw new InputError([tooBig]);
  const { data, error } = schema.safeParse(input, { error: inPlainWords });
  if (!error) return data;
  throw new InputError(
    error.issues.flatMap((issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((name) => ({
            key: [...issue.path, name].join('.'),
            message: `unknown key; ${issue.message}`,
          }))
        : problemsOf([issue]),
    ),
  );
}

/** The shared sections with a variant's over them. An engine of another kind inherits no flag or command. */
export function withVariant(base: Fields, { model, engine, hardware }: Omit<Variant, 'name'>): Fields {
  const isOtherEngine = engine?.kind !== undefined && engine.kind !== valueAt(base, 'engine.kind');
  const isOtherModel = model?.id !== undefined && model.id !== valueAt(base, 'model.id');
  const adapter = adapterNamedBy(base);
  const flagName = (spelling: string): string => adapter?.canonical(spelling, true)[0] ?? spelling;
  return {
    ...base,
    model: isOtherModel ? model : over(base.model, model),
    engine: isOtherEngine ? engine : engineOver(base.engine, engine, flagName),
    hardware: over(base.hardware, hardware),
  };
}

/** What a variant gives all roles also replaces what the base gave one of them, which would otherwise hide it. */
function engineOver(base: unknown, own: unknown, flagName: (spelling: string) => string): unknown {
  if (!isMap(base) || !isMap(own)) return own ?? base;
  const processOver = (below: Fields, above: Fields): Fields => ({
    ...(over(below, above) as Fields),
    args: over(below.args, above.args, flagName),
    env: over(below.env, above.env),
  });
  const removal = (values: unknown): Fields =>
    Object.fromEntries(childrenOf(values).map(([name]) => [name, null]));
  const roles = Object.keys({ ...(base.roles as Fields), ...(own.roles as Fields) }).map((name) => {
    const [below, above = {}] = [valueAt(base.roles, name), valueAt(own.roles, name)];
    if (!isMap(below) || !isMap(above)) return [name, above];
    const yielded = processOver(below, {
      args: name === 'router' ? {} : removal(own.args),
      env: removal(own.env),
    });
    const role = processOver(yielded, above);
    // A role's null takes a shared flag away from it, so it has to stay.
    return [name, isMap(above.args) ? { ...role, args: { ...(role.args as Fields), ...above.args } } : role];
  });
  return {
    ...processOver(base, own),
    ...(roles.length > 0 && { roles: Object.fromEntries(roles) as Fields }),
  };
}

/** `null` removes a key. What is no map is left for the study's schema to refuse. */
function over(base: unknown, own: unknown, meaning = (name: string): string => name): unknown {
  if (!isMap(own)) return own ?? base;
  const replaced = new Set(Object.keys(own).map(meaning));
  const kept = childrenOf(base).filter(([name]) => !replaced.has(meaning(name)));
  const set = Object.entries(own).filter(([, value]) => value !== null && value !== undefined);
  return Object.fromEntries([...kept, ...set]);
}

/** Where the input has each key that the variant at `place` sets. */
export function variantPlaces({ model, engine, hardware }: Variant, place: string): Part['keys'] {
  const leaves = (value: unknown, key: string, depth: number): string[] =>
    depth > 0 && isMap(value)
      ? Object.entries(value).flatMap(([name, child]) => leaves(child, `${key}.${name}`, depth - 1))
      : [key];
  const keys = Object.entries({ model, engine, hardware }).flatMap(([name, value]) =>
    value ? leaves(value, name, 4) : [],
  );
  return Object.fromEntries(keys.map((key) => [key, `${place}.${key}`]));
}

export type Draft = Omit<Part, 'spec'> & { spec: unknown };

/** Throws an InputError with `problems` and those of every draft's spec, each once. */
export function parseParts(drafts: Draft[], problems: Problem[]): Part[] {
  const parts: Part[] = [];
  const found = new Map(problems.map((problem) => [describeProblem(problem), problem]));
  for (const draft of drafts) {
    try {
      parts.push({ ...draft, spec: withoutSearch(parseSpec(draft.spec)) });
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      for (const problem of error.problems.map((one) => inInput(draft.keys, one))) {
        found.set(describeProblem(problem), problem);
      }
    }
  }
  if (found.size > 0) throw new InputError([...found.values()]);
  checkParts(parts);
  return parts;
}

/** A row's loads are its columns'. An empty space keeps an approval to the one config. */
function withoutSearch(spec: Spec): Spec {
  return { ...spec, load: undefined, search: { ...spec.search, space: {} } };
}

export function checkParts(parts: Part[]): void {
  if (new Set(parts.map(({ spec }) => spec.engine.kind === 'sim')).size > 1) {
    throw new InputError([{ message: 'simulated and real engines cannot be measured side by side' }]);
  }
  const characters = JSON.stringify(parts.map(({ spec }) => spec)).length;
  if (characters > MAX_PARTS_CHARACTERS) {
    const message = `the configs hold ${characters} characters in all, and ${MAX_PARTS_CHARACTERS} is the most; measure fewer at a time`;
    throw new InputError([{ message }]);
  }
}

/** A problem for each name that an earlier item has. */
export function repeatedNames(named: { name: string; key: string }[]): Problem[] {
  return named
    .filter(({ name }, index) => named.findIndex((other) => other.name === name) < index)
    .map(({ name, key }) => ({ key, message: `"${name}" is the name of an earlier one; give each its own` }));
}
