import { quote } from '../../engines/command.js';
import type { Path } from '../../support/plain-data.js';
import { quotedText, type Quoting } from '../text/quoted.js';
import { withDefault } from '../text/references.js';
import { CannotPatch, slice, type Span, type Splice, type Text } from '../text/text.js';
import { pathsIn } from '../yaml/data.js';
import type { YamlTree } from '../yaml/tree.js';

/** One word of a command, from a shell's line or from a list. */
export interface Word {
  value: string;
  offset: number;
  /** The words that stand in one line or list with it, itself included. */
  row: Word[];
  /** Its value as a text of its own, as the script after `sh -c` is. */
  inner(): Text;
  /** Replaces what follows the first `kept` characters. */
  replace(value: string, kept?: number): Splice;
  /** Removes it and the words that follow it in its row, up to `last`. */
  remove(last: Word): Splice;
  /** Adds words after it, set off as `like` is from the word before that. */
  append(values: string[], like?: Word): Splice;
}

/** The items of a YAML list. `fill` puts in the variables that they refer to. */
export function listWords(tree: YamlTree, list: Path, fill: (text: Text) => Text): Word[] {
  const row: Word[] = [];
  for (const [index, path] of pathsIn(tree, list).entries()) {
    const text = fill(tree.text(path));
    row.push({
      value: text.value,
      offset: tree.offset(path),
      row,
      inner: () => text,
      replace: (value, kept = 0) => text.edit({ start: kept, end: text.value.length }, value.slice(kept)),
      remove: (last) => tree.remove(path, row.indexOf(last) - index + 1),
      append: (values) =>
        tree.insert(
          list,
          values.map((value) => asWritten(value, fill)),
          index,
        ),
    });
  }
  return row;
}

/** A new value as it must be written where `fill` reads it. */
export function asWritten(value: string, fill: (text: Text) => Text): string {
  const empty = { start: 0, end: 0 };
  return fill({ value: '', offset: () => 0, edit: (_, text) => ({ ...empty, text }) }).edit(empty, value)
    .text;
}

const QUOTINGS: Record<string, Quoting> = {
  "'": { unit: /\S/g, escape: (text) => text.replaceAll("'", `'\\''`) },
  '"': { unit: /(?<blank>\\\n)|\\["$`\\]|\S/g, escape: (text) => text.replace(/["$`\\]/g, '\\$&') },
};
const UNQUOTED: Quoting = { unit: /\S/g, escape: () => null };
const ONE_QUOTED_PART = /^('[^']*'|"([^"\\]|\\[^])*")$/;

/** The words of a shell's line. Those that share a span came out of one variable. */
export function lineWords(text: Text, found: (Span & { value: string })[]): Word[] {
  const row: Word[] = [];
  const gapBefore = (index: number): Span | undefined =>
    index > 0 ? { start: found[index - 1]!.end, end: found[index]!.start } : undefined;
  const isBlank = (gap: Span): boolean => /^(\s|\\\r?\n)+$/.test(slice(text.value, gap));
  for (const [index, { value, start, end }] of found.entries()) {
    const source = slice(text.value, { start, end });
    const alone = (): void => {
      if (found[index - 1]?.start !== start && found[index + 1]?.start !== start) return;
      throw new CannotPatch('it is part of the value of a variable');
    };
    const replace = (next: string, kept = 0): Splice => {
      alone();
      const skipped = source.startsWith(next.slice(0, kept)) ? kept : 0;
      return text.edit(
        { start: start + skipped, end },
        quotedLike(source.slice(skipped), next.slice(skipped)),
      );
    };
    row.push({
      value,
      offset: text.offset(start),
      row,
      inner() {
        const quoting = ONE_QUOTED_PART.test(source) ? QUOTINGS[source[0]!]! : UNQUOTED;
        return quotedText(text, { start: start + 1, end: end - 1 }, value, quoting, replace);
      },
      replace,
      remove(last) {
        alone();
        const next = found[row.indexOf(last) + 1];
        const lastEnd = found[row.indexOf(last)]!.end;
        const gap = index > 0 ? gapBefore(index) : next && { start: lastEnd, end: next.start };
        // Any other gap holds a comment, or a variable that is empty here.
        const taken = gap && isBlank(gap) ? gap : { start, end };
        return text.edit({ start: Math.min(start, taken.start), end: Math.max(lastEnd, taken.end) }, '');
      },
      append(values, like) {
        const gap = like && gapBefore(row.indexOf(like));
        const added = values.map(shellWord).join(' ');
        return gap && isBlank(gap)
          ? text.edit({ start: end, end }, added, gap)
          : text.edit({ start: end, end }, ` ${added}`);
      },
    });
  }
  return row;
}

/** One word for a shell. The name in `--flag=value` needs no quotes. */
export function shellWord(value: string): string {
  const [, name = '', rest = ''] = /^(--?[\w.-]+=)?(.*)$/s.exec(value)!;
  return name + quote(rest);
}

/** A value in the quotes that the source has, where those need no escapes. */
export function quotedLike(source: string, value: string): string {
  const mark = /^['"]/.exec(source)?.[0];
  return (
    withDefault(source, value) ??
    (mark && /^[\w@%+:,./ -]*$/.test(value) ? mark + value + mark : shellWord(value))
  );
}
