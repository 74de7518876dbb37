import { slice, spliced, type Span, type Splice, type Text } from './text.js';

/** One way of writing a string inside another. */
export interface Quoting {
  /** Matches what stands for one visible character. Matches with a `blank` group stand for blank space. */
  unit: RegExp;
  /** New text as it must be written here; null if this way of quoting cannot hold it. */
  escape(text: string): string | null;
}

/**
 * The `value` that is quoted in the `body` of `outer`. Quoting may fold blank space, but keeps the visible
 * characters in order, so the two are aligned by those. `rewrite` replaces the whole, where an edit does not fit.
 */
export function quotedText(
  outer: Text,
  body: Span,
  value: string,
  quoting: Quoting,
  rewrite: (value: string) => Splice,
): Text {
  const units = [...slice(outer.value, body).matchAll(quoting.unit)]
    .filter((match) => match.groups?.blank === undefined)
    .map((match) => ({ start: body.start + match.index, end: body.start + match.index + match[0].length }));
  const visibleBefore = [0];
  for (let index = 0; index < value.length; index++) {
    visibleBefore.push(visibleBefore[index]! + Number(isVisible(value[index])));
  }
  const next = (index: number): number => units[visibleBefore[index]!]?.start ?? body.end;
  const previous = (index: number): number => units[visibleBefore[index]! - 1]?.end ?? body.start;

  const locate = (span: Span): Span => {
    const end = isVisible(value[span.end - 1]) ? previous(span.end) : next(span.end);
    if (span.start === span.end) return { start: end, end };
    return { start: isVisible(value[span.start]) ? next(span.start) : previous(span.start), end };
  };
  return {
    value,
    offset: (index) => outer.offset(next(index)),
    edit(span, text, gap) {
      const escaped = units.length === visibleBefore.at(-1) ? quoting.escape(text) : null;
      if (escaped === null) return rewrite(spliced(value, span, (gap ? slice(value, gap) : '') + text));
      return outer.edit(locate(span), escaped, gap && locate(gap));
    },
  };
}

function isVisible(character = ' '): boolean {
  return /\S/.test(character);
}
