import { isAlias, isScalar, parseAllDocuments, visit, type Alias, type Document, type Node } from 'yaml';
import { InputError, messageOf, type Problem } from '../../support/errors.js';
import { childrenOf } from '../../support/plain-data.js';
import { syntaxMessage, UNKNOWN_ALIAS, withLikelyCauses } from '../../support/yaml-syntax.js';
import { lineAt } from '../text/text.js';

const MAX_DEPTH = 64;
const MAX_ALIASES = 1000;
/** With every alias expanded. */
const MAX_VALUES = 500_000;
const MAX_PROBLEMS = 8;

export interface ParsedYaml {
  /** The whole file. */
  source: string;
  root: Node;
  data: unknown;
  anchors: Map<Alias, Node>;
}

/** Each document of a YAML or JSON file that holds something. Throws an InputError if one is broken or too big. */
export function parseYaml(source: string, file: string): ParsedYaml[] {
  // Same length, so that offsets stay those of the file. Pretty errors would quote the source, secrets included.
  const text = source.replace(/\r(?!\n)/g, '\n');
  const options = { prettyErrors: false, merge: true, uniqueKeys: false, stringKeys: true, schema: 'core' };
  const documents = parseAllDocuments(text, { ...options, logLevel: 'error' });
  const at = (offset: number | undefined, message: string): Problem => ({
    file,
    line: lineAt(text, offset ?? 0),
    message,
  });

  const errors = documents.flatMap((document) => document.errors).slice(0, MAX_PROBLEMS);
  if (errors.length > 0) {
    const problems = errors.map((error) => at(error.pos[0], syntaxMessage(error)));
    const template = text.search(/\{\{[- ]*(\.|include|if|range|toYaml)/);
    if (template >= 0)
      throw new InputError([at(template, 'this is a template; render it first, as with `helm template`')]);
    throw new InputError(withLikelyCauses(problems, text, file));
  }
  return documents.flatMap((document) => {
    const anchors = inspect(document, (node, message) => new InputError([at(node.range?.[0], message)]));
    const data = dataOf(document, file);
    return data === null || !document.contents ? [] : [{ source, root: document.contents, data, anchors }];
  });
}

/** Finds what each alias stands for, and refuses what has no one meaning. */
function inspect(document: Document, refusal: (node: Node, message: string) => InputError): Map<Alias, Node> {
  const named = new Map<string, Node>();
  const anchors = new Map<Alias, Node>();
  const keys = new Map<unknown, Set<unknown>>();
  visit(document, (place, value, ancestors) => {
    const node = value as Node | null;
    if (!node?.range) return;
    // Pairs are ancestors too.
    if (ancestors.length > 2 * MAX_DEPTH) throw refusal(node, `nested more than ${MAX_DEPTH} levels deep`);
    if (node.anchor) named.set(node.anchor, node);
    if (isAlias(node)) {
      const target = named.get(node.source);
      if (!target) throw refusal(node, UNKNOWN_ALIAS);
      if (anchors.set(node, target).size > MAX_ALIASES)
        throw refusal(node, `more than ${MAX_ALIASES} aliases`);
    } else if (isScalar(node) && place === 'key' && node.source !== '<<') {
      const seen = keys.get(ancestors.at(-2)) ?? new Set();
      if (seen.has(node.value)) throw refusal(node, `${node.source} is set twice in one map; keep one`);
      keys.set(ancestors.at(-2), seen.add(node.value));
    } else if (
      isScalar(node) &&
      typeof node.value === 'number' &&
      !(Math.abs(node.value) <= Number.MAX_SAFE_INTEGER)
    ) {
      node.value = node.source;
    }
  });
  return anchors;
}

function dataOf(document: Document, file: string): unknown {
  let values = 0;
  const count = (value: unknown, depth: number): void => {
    if (++values > MAX_VALUES || depth > MAX_DEPTH) throw new Error('its aliases expand too far');
    for (const [, child] of childrenOf(value)) count(child, depth + 1);
  };
  try {
    const data: unknown = document.toJS({ maxAliasCount: MAX_ALIASES });
    count(data, 0);
    return data;
  } catch (error) {
    throw new InputError([{ file, message: `not valid YAML: ${messageOf(error)}` }]);
  }
}
