import { InputError } from '../support/errors.js';
import { textOf } from './lines.js';

const MAX_OBJECT_MIB = 256;
const [QUOTE, BACKSLASH, LF, OPEN, CLOSE] = [...'"\\\n{}'].map((mark) => mark.charCodeAt(0));
const BETWEEN_OBJECTS = /[\s,[\]]/;

export interface ObjectText {
  text: string;
  line: number;
}

/** The outermost objects of a JSON file, alone, in a list or one after another, without holding the whole file. */
export async function* objectBatches(path: string): AsyncGenerator<ObjectText[]> {
  const splitter = new Splitter(path);
  for await (const text of textOf(path)) yield splitter.feed(text);
  yield splitter.rest();
}

class Splitter {
  private depth = 0;
  private inString = false;
  private escaped = false;
  private line = 1;
  private open: ObjectText = { text: '', line: 1 };

  constructor(private readonly file: string) {}

  feed(text: string): ObjectText[] {
    const objects: ObjectText[] = [];
    let from = 0;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === LF) this.line++;
      if (this.inString) {
        this.inString = this.escaped || code !== QUOTE;
        this.escaped = !this.escaped && code === BACKSLASH;
      } else if (code === OPEN) {
        if (this.depth++ > 0) continue;
        this.open = { text: '', line: this.line };
        from = at;
      } else if (this.depth === 0) {
        if (!BETWEEN_OBJECTS.test(text[at]!)) throw this.problem(this.line, 'expected a JSON object');
      } else if (code === QUOTE) {
        this.inString = true;
      } else if (code === CLOSE && --this.depth === 0) {
        objects.push({ text: this.open.text + text.slice(from, at + 1), line: this.open.line });
      }
    }
    if (this.depth > 0) this.open.text += text.slice(from);
    if (this.open.text.length > MAX_OBJECT_MIB * 2 ** 20) {
      throw this.problem(this.open.line, `an object is longer than ${MAX_OBJECT_MIB} MiB, or never closed`);
    }
    return objects;
  }

  /** An object that was cut short, for its reader to refuse. */
  rest(): ObjectText[] {
    return this.depth > 0 ? [this.open] : [];
  }

  private problem(line: number, message: string): InputError {
    return new InputError([{ file: this.file, line, message }]);
  }
}
