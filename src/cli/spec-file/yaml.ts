import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit, type Document } from 'yaml';
import { InputError, messageOf, type Problem } from '../../support/errors.js';
import { syntaxMessage, UNKNOWN_ALIAS, withLikelyCauses } from '../../support/yaml-syntax.js';

/** A number, a boolean or a null, with the text that YAML made it from. What it means depends on its key. */
export class Literal {
  constructor(
    readonly value: number | boolean | null,
    readonly source: string,
  ) {}
}

export interface YamlData {
  /** Plain data, with a Literal for every scalar but text. */
  data: unknown;
  /** The line of each dotted key. */
  lines: Map<string, number>;
  /** What is wrong but leaves the data readable. */
  problems: Problem[];
}

/** Reads YAML, and so JSON. Throws an InputError if the syntax is broken. */
export function readYaml(source: string, file: string): YamlData {
  const text = source.replace(/\r\n?/g, '\n');
  const lineCounter = new LineCounter();
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  // Pretty errors would quote the source, secrets included.
  const options = { prettyErrors: false, schema: 'core', merge: true, uniqueKeys: false, stringKeys: true };
  const document = parseDocument(text, { ...options, lineCounter, logLevel: 'error' });
  const broken = new Map<number, Problem>();
  for (const error of [...document.errors, ...document.warnings]) {
    const line = lineAt(error.pos[0]);
    if (!broken.has(line)) broken.set(line, { file, line, message: syntaxMessage(error) });
  }
  visit(document, {
    Alias(_, alias) {
      if (alias.resolve(document)) return;
      const line = lineAt(alias.range?.[0]);
      broken.set(line, { file, line, message: UNKNOWN_ALIAS });
    },
  });
  if (broken.size > 0) throw new InputError(withLikelyCauses([...broken.values()], text, file));
  const { lines, problems } = indexKeys(document, file, lineAt);
  return { data: dataOf(document, file), lines, problems };
}

function indexKeys(
  document: Document,
  file: string,
  lineAt: (offset?: number) => number,
): Omit<YamlData, 'data'> {
  const lines = new Map<string, number>();
  const problems: Problem[] = [];
  const index = (node: unknown, prefix: string): void => {
    const seen = new Map<string, number>();
    for (const { name, start, value } of entriesOf(node)) {
      const [key, line] = [prefix + name, lineAt(isNode(start) ? start.range?.[0] : 0)];
      if (seen.has(name))
        problems.push({ file, line, key, message: `already set on line ${seen.get(name)}` });
      seen.set(name, line);
      lines.set(key, line);
      index(value, `${key}.`);
    }
  };
  index(document.contents, '');
  return { lines, problems };
}

function entriesOf(node: unknown): { name: string; start: unknown; value: unknown }[] {
  if (isSeq(node)) return node.items.map((value, at) => ({ name: String(at), start: value, value }));
  if (!isMap(node)) return [];
  return node.items.map(({ key, value }) => ({
    name: (isScalar(key) && key.source) || '',
    start: key,
    value,
  }));
}

function dataOf(document: Document, file: string): unknown {
  visit(document, {
    Pair(_, pair) {
      // `{ flag }` has no value at all, where `flag:` has an empty one.
      pair.value ??= new Literal(null, '');
    },
    Scalar(place, scalar) {
      if (place === 'key' || typeof scalar.value === 'string') return;
      scalar.value = new Literal(scalar.value as Literal['value'], scalar.source ?? '');
    },
  });
  try {
    return document.toJS();
  } catch (error) {
    throw new InputError([{ file, message: `not valid YAML: ${messageOf(error)}` }]);
  }
}
