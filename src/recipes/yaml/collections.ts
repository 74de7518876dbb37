import { isCollection, isMap, isPair, isScalar, type Node, type YAMLMap, type YAMLSeq } from 'yaml';
import { isMap as isPlainMap } from '../../support/plain-data.js';
import { CannotPatch, lineEndOf, type Span, type Splice } from '../text/text.js';
import { yamlValue } from './scalars.js';

// Adding and removing the items of a map or a list, leaving the text around them as it is.

type Collection = YAMLMap | YAMLSeq;

/** The text of a node or a pair, without the comments and line breaks after it. */
export function spanOf(source: string, item: unknown): Span {
  if (isPair(item)) {
    return { start: spanOf(source, item.key).start, end: spanOf(source, item.value ?? item.key).end };
  }
  const [start, end] = (item as Node).range!;
  if (isCollection(item) && !item.flow) return { start, end: spanOf(source, item.items.at(-1)).end };
  return { start, end: start + source.slice(start, end).trimEnd().length };
}

/** The style in which the items of a collection write text, as far as they quote it. */
function styleOf({ items }: Collection): 'QUOTE_DOUBLE' | undefined {
  const values = items.map((item) => (isPair(item) ? item.value : item));
  const nested = values.some((value) => isMap(value) && styleOf(value));
  return nested || values.some((value) => isScalar(value) && value.type === 'QUOTE_DOUBLE')
    ? 'QUOTE_DOUBLE'
    : undefined;
}

/** Adds the entries of a map, or the items of a list, after the item at `index`. */
export function insertion(source: string, collection: Collection, index: number, added: object): Splice {
  const previous = collection.items[index];
  const start = collection.range![0];
  if (collection.flow) {
    const at = previous ? spanOf(source, previous).end : start + 1;
    // JSON is good YAML, and keeps a JSON file what it is.
    return { start: at, end: at, text: (previous ? ', ' : '') + yamlValue(added).slice(1, -1) };
  }
  const indent = ' '.repeat(start - lineStart(source, start));
  const at = lineEnd(source, spanOf(source, previous).end);
  const lines = blockLines(added, styleOf(collection));
  return { start: at, end: at, text: lines.map((line) => lineEndOf(source) + indent + line).join('') };
}

/** A map or a list as lines of block YAML. */
export function blockLines(data: object, style?: 'QUOTE_DOUBLE'): string[] {
  return Object.entries(data).flatMap(([key, value]) => {
    const isList = Array.isArray(data);
    const head = isList ? '-' : `${yamlValue(key)}:`;
    if (!isPlainMap(value) || Object.keys(value).length === 0) {
      return [`${head} ${yamlValue(value, String(value).startsWith('--') ? undefined : style)}`];
    }
    const lines = blockLines(value, style).map((line) => `  ${line}`);
    return isList ? lines.with(0, `-${lines[0]!.slice(1)}`) : [head, ...lines];
  });
}

/** Removes the items from `first` to `last`, of which the collection must have more. */
export function removal(source: string, collection: Collection, first: number, last: number): Splice {
  const span = (index: number): Span => spanOf(source, collection.items[index]);

  const start = lineStart(source, span(first).start);
  const lead = source.slice(start, span(first).start);
  const startsLine = collection.flow || isMap(collection) ? /^\s*$/.test(lead) : /^\s*-\s[^-]*$/.test(lead);
  if (!collection.flow && startsLine) {
    const end = lineEnd(source, span(last).end);
    // The last line of a file may have no line end of its own, and then takes the one before it.
    const eol = /^\r?\n?/.exec(source.slice(end, end + 2))![0].length;
    return eol > 0
      ? { start, end: end + eol, text: '' }
      : { start: start - lineEndOf(source).length, end, text: '' };
  }
  if (!collection.flow && !isMap(collection)) throw new CannotPatch('its list has an unusual layout');
  if (last < collection.items.length - 1)
    return { start: span(first).start, end: span(last + 1).start, text: '' };
  return { start: span(first - 1).end, end: span(last).end, text: '' };
}

export function isBlock(node: unknown): boolean {
  return isCollection(node) && !node.flow;
}

function lineStart(source: string, offset: number): number {
  let start = offset;
  while (start > 0 && !'\r\n\ufeff'.includes(source[start - 1]!)) start--;
  return start;
}

function lineEnd(source: string, offset: number): number {
  return offset + source.slice(offset).search(/[\r\n]|$/);
}
