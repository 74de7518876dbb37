/** From `start` up to `end`, in UTF-16 units. */
export interface Span {
  start: number;
  end: number;
}

/** One change to a file: the span is replaced by the text. */
export interface Splice extends Span {
  text: string;
}

/**
 * A string that stands in a file, perhaps under several layers of quoting: a shell script in a YAML scalar, say.
 * Each layer turns an edit of its value into an edit of the layer below.
 */
export interface Text {
  value: string;
  /** Where in the file the character at this index stands, or what it was made from. */
  offset(index: number): number;
  /** `gap` is blank space in this text, copied in front of the new text just as the file lays it out. */
  edit(span: Span, text: string, gap?: Span): Splice;
}

/** What is wrong with a file at an offset. It reaches people as an InputError that names the file and line. */
export class Unreadable extends Error {
  constructor(
    readonly offset: number,
    message: string,
  ) {
    super(message);
  }
}

/** A change that the file has no place for. The message says why. */
export class CannotPatch extends Error {}

export function fileText(value: string): Text {
  return {
    value,
    offset: (index) => index,
    edit: ({ start, end }, text, gap) => ({ start, end, text: (gap ? slice(value, gap) : '') + text }),
  };
}

export function slice(value: string, { start, end }: Span): string {
  return value.slice(start, end);
}

export function spliced(value: string, { start, end }: Span, text: string): string {
  return value.slice(0, start) + text + value.slice(end);
}

export function lineAt(value: string, offset: number): number {
  return value.slice(0, offset).split(/\r\n?|\n/).length;
}

/** The line end that a file uses. */
export function lineEndOf(value: string): string {
  return /\r\n?|\n/.exec(value)?.[0] ?? '\n';
}
