import { CannotPatch, slice, Unreadable, type Span, type Text } from './text.js';

/** A Unicode noncharacter, which brackets the name of a variable whose value the file does not hold. */
const MARK = '\uffff';
const MARKED = /\uffff([^\uffff]*)\uffff/g;

/** Variables that refer to each other can double in size with each line. */
const MAX_FILLED_CHARACTERS = 128 * 1024;

export function refuseIfTooLong(characters: number): void {
  if (characters <= MAX_FILLED_CHARACTERS) return;
  throw new Unreadable(
    0,
    `a value grows past ${MAX_FILLED_CHARACTERS} characters with its variables filled in`,
  );
}

export function unknownValue(name: string): string {
  return MARK + name + MARK;
}

/** The variables with unknown values that a value refers to. */
export function unknownsIn(value: unknown): string[] {
  return [...(JSON.stringify(value) ?? '').matchAll(MARKED)].map(([, name]) => name!);
}

/** The value with each unknown part written as a shell would. */
export function withUnknownsSpelled<T>(value: T): T {
  return JSON.parse(JSON.stringify(value).replace(MARKED, '$${$1}')) as T;
}

/** The variable that is all of the value, if there is one. */
export function soleUnknown(value: unknown): string | undefined {
  return typeof value === 'string' ? /^\uffff([A-Za-z_]\w*)\uffff$/.exec(value)?.[1] : undefined;
}

/** `${NAME:-default}` with another default, so that the variable keeps working. Null for any other source. */
export function withDefault(source: string, text: string): string | null {
  const [, before, after] = /^("?\$\{\w+:?-)[^${}]*(\}"?)$/.exec(source) ?? [];
  return before && /^[\w.:/+-]+$/.test(text) ? before + text + after : null;
}

/** Kubernetes fills in `$(NAME)` from the container's `env`. */
export function kubernetesReferences(outer: Text, variables: ReadonlyMap<string, string>): Text {
  return filledIn(outer, /\$\$|\$\(([A-Za-z_]\w*)\)/g, ([, name]) =>
    name === undefined ? '$' : (variables.get(name) ?? unknownValue(name)),
  );
}

const COMPOSE_REFERENCE =
  /\$\$|\$([A-Za-z_]\w*)|\$\{(\w+)(?:(:?[-+?])((?:[^${}]|\$(?!\{)|\$\{[^${}]*\})*))?\}/g;

/** Compose fills in `${NAME:-default}` from the shell that runs it, of which only the default is known. */
export function composeReferences(outer: Text): Text {
  const fill = ([, bare, braced, operator, fallback = '']: (string | undefined)[]): string => {
    const name = bare ?? braced;
    if (name === undefined) return '$';
    if (!operator?.endsWith('-')) return unknownValue(name);
    return fallback.replace(COMPOSE_REFERENCE, (...match: string[]) => fill(match));
  };
  return filledIn(outer, COMPOSE_REFERENCE, fill);
}

/** Both write a plain `$` as `$$`. */
function filledIn(outer: Text, reference: RegExp, fill: (match: RegExpExecArray) => string): Text {
  const pieces: { from: Span; to: Span }[] = [];
  let value = '';
  for (const match of outer.value.matchAll(reference)) {
    value += outer.value.slice(pieces.at(-1)?.from.end ?? 0, match.index);
    const start = value.length;
    value += fill(match);
    refuseIfTooLong(value.length);
    pieces.push({
      from: { start: match.index, end: match.index + match[0].length },
      to: { start, end: value.length },
    });
  }
  value += outer.value.slice(pieces.at(-1)?.from.end ?? 0);

  const origin = (index: number): number => {
    const piece = pieces.findLast(({ to }) => to.start <= index);
    if (!piece) return index;
    return index < piece.to.end ? piece.from.start : piece.from.end + index - piece.to.end;
  };
  const locate = (span: Span): Span => {
    if (pieces.some(({ to }) => [span.start, span.end].some((at) => to.start < at && at < to.end))) {
      throw new CannotPatch('it is part of the value of a variable');
    }
    return { start: span.start === 0 ? 0 : origin(span.start), end: origin(span.end) };
  };
  return {
    value,
    offset: (index) => outer.offset(origin(index)),
    edit(span, text, gap) {
      if (text.includes(MARK)) throw new CannotPatch('it is quoted together with a variable');
      const source = locate(span);
      const escaped = withDefault(slice(outer.value, source), text) ?? text.split('$').join('$$');
      return outer.edit(source, escaped, gap && locate(gap));
    },
  };
}
