import { z } from 'zod';
import {
  type Draft,
  keyed,
  label,
  parseOuter,
  parseParts,
  passedOn,
  repeatedNames,
  sharedSections,
  variantKeys,
  variantPlaces,
  withVariant,
} from '../matrix/input.js';
import type { Matrix, Part } from '../matrix/matrix.js';
import { parseSpec } from '../spec/parse.js';
import type { RoleName } from '../study/config.js';
import type { StudyResult } from '../study/result.js';
import { InputError, type Problem } from '../support/errors.js';

const MAX_CANDIDATES = 16;
const MAX_WINDOWS = 16;
/** A trial reports all its probes after each one, so its history grows with the square of their number. */
const MAX_PROBES_PER_LAUNCH = 100;

const window = keyed({
  name: label.optional(),
  path: z.string().optional(),
  start: passedOn,
  duration: passedOn,
});

const schema = keyed({
  ...sharedSections,
  trace: z.looseObject({ windows: z.array(window).min(1).max(MAX_WINDOWS) }),
  slo: passedOn,
  search: keyed({
    sampling_u: passedOn,
    concurrency: passedOn,
    max_probes: passedOn,
    seed: passedOn,
  }).nullish(),
  candidates: z
    .array(keyed({ ...variantKeys, best_of: z.string().min(1).optional() }))
    .min(2, 'a comparison needs two candidates or more')
    .max(MAX_CANDIDATES),
});

type Input = z.output<typeof schema>;
type NamedWindow = z.output<typeof window> & { name: string; key: string };

/** A row for each candidate, the baseline first, and a column for each window. */
export function parseCompare(input: unknown): Matrix {
  const { candidates, trace, ...shared } = parseOuter(schema, input);
  const windows = trace.windows.map((one, index) => ({
    ...one,
    name: one.name ?? defaultName(one),
    key: `trace.windows.${index}`,
  }));
  const files = [...new Set(windows.map(({ path }) => path ?? trace.path))].map((path) => ({
    path,
    windows: windows.filter((one) => (one.path ?? trace.path) === path),
  }));
  const drafts = candidates.flatMap((candidate, index) =>
    files.map((file): Draft => {
      const stretches = file.windows.map(({ start, duration }) => ({ start, duration }));
      return {
        row: candidate.name,
        best_of: candidate.best_of,
        spec: { ...withVariant(shared, candidate), trace: { ...trace, path: file.path, windows: stretches } },
        columns: file.windows.map(({ name }, at) => ({ name, window: at, load: null })),
        keys: {
          best_of: `candidates.${index}.best_of`,
          ...variantPlaces(candidate, `candidates.${index}`),
          ...windowPlaces(file.windows),
        },
      };
    }),
  );
  const parts = parseParts(drafts, [...candidateProblems(candidates), ...repeatedNames(windows)]);
  const { name, search } = parts[0]!.spec;
  if (windows.length * search.max_probes > MAX_PROBES_PER_LAUNCH) {
    const message = `${windows.length} windows of ${search.max_probes} probes are more than the ${MAX_PROBES_PER_LAUNCH} that one launch may run`;
    throw new InputError([{ key: 'search.max_probes', message }]);
  }
  return { kind: 'compare', name, columns: windows.map((one) => one.name), parts, alone: true };
}

/** The part with the model and the engine that won a study. */
export function withWinner(part: Part, source: StudyResult): Part {
  if (!source.best)
    throw new InputError([{ key: part.keys.best_of, message: `${source.name} has no winner` }]);
  const { model, engine } = source.study.spec;
  const { args, env } = source.best.config;
  // A role keeps its program, and takes the winner's values.
  const roles = Object.fromEntries(
    Object.entries(source.best.config.roles).map(([name, role]) => [
      name,
      { ...engine.roles?.[name as RoleName], ...role },
    ]),
  );
  return { ...part, spec: parseSpec({ ...part.spec, model, engine: { ...engine, args, env, roles } }) };
}

function defaultName({ path, start }: z.output<typeof window>): string {
  const from = typeof start === 'number' ? `${start}s` : typeof start === 'string' ? start : '0s';
  return path ? `${path.split('/').at(-1)} at ${from}` : from;
}

function windowPlaces(windows: NamedWindow[]): Part['keys'] {
  const own = windows.find(({ path }) => path !== undefined);
  return {
    ...(own && { 'trace.path': `${own.key}.path` }),
    ...Object.fromEntries(windows.map(({ key }, at) => [`trace.windows.${at}`, key])),
  };
}

function candidateProblems(candidates: Input['candidates']): Problem[] {
  const placed = candidates.map((candidate, index) => ({ ...candidate, key: `candidates.${index}` }));
  const overridden = placed.filter(({ best_of, model, engine }) => best_of && (model ?? engine));
  return [
    ...repeatedNames(placed),
    ...overridden.map(({ key }) => ({
      key: `${key}.best_of`,
      message: "brings the study's own model and engine; remove the candidate's",
    })),
  ];
}
