import type { Assignment, Command, Word as ParsedWord } from 'unbash';
import { sum } from '../../support/numbers.js';
import type { Entry } from '../deployment.js';
import { refuseIfTooLong, unknownValue } from '../text/references.js';
import { CannotPatch, slice, type Text } from '../text/text.js';
import { fields, valueOf, type Variables } from './variables.js';
import { lineWords, quotedLike, type Word } from './words.js';

const WHOLE_ARRAY = /^"?\$\{(\w+)\[@\]\}"?$/;

/** A script's variables so far. Whether a branch runs is not known, so neither is what it sets, once it has ended. */
export class Scope {
  readonly variables: Variables;
  private readonly arrays = new Map<string, Word[]>();
  private readonly assigned = new Map<string, Entry>();
  private readonly exported = new Set<string>();
  /** Where the branch that last set a variable ends, and the words of an array that are there in any case. */
  private readonly doubtful = new Map<string, { branchEnd: number; sure: number }>();

  constructor(
    private readonly text: Text,
    known: ReadonlyMap<string, string>,
  ) {
    this.variables = new Map(known);
  }

  declare(command: Command, branchEnd: number): void {
    const { name, prefix, args } = command;
    for (const part of [...prefix, ...args]) {
      if (part.type !== 'Assignment') continue;
      const kept = part.append ? (this.arrays.get(part.name) ?? []) : [];
      const sure = Math.min(kept.length, this.doubtful.get(part.name)?.sure ?? Infinity);
      if (part.value.type === 'ArrayValue')
        this.arrays.set(part.name, [...kept, ...this.words(part.value.elements)]);
      const entry = entryOf(this.text, command, part, this.variables);
      this.variables.set(entry.name, entry.value as string);
      this.assigned.set(entry.name, entry);
      if (branchEnd < Infinity) this.doubtful.set(entry.name, { branchEnd, sure });
    }
    const names = args.map((arg) => (arg.type === 'Word' ? arg.value : arg.name));
    if (name?.value === 'export' || names.some((word) => /^-\w*x/.test(word)))
      for (const variable of names) this.exported.add(variable);
  }

  unset(name: string, branchEnd: number): void {
    if (branchEnd < Infinity) return void this.doubtful.set(name, { branchEnd, sure: 0 });
    for (const names of [this.variables, this.arrays, this.assigned, this.exported]) names.delete(name);
  }

  leaveBranchesBefore(position: number): void {
    for (const [name, { branchEnd, sure }] of this.doubtful) {
      if (branchEnd > position) continue;
      const [value, entry, array] = [unknownValue(name), this.assigned.get(name), this.arrays.get(name)];
      this.variables.set(name, value);
      if (entry) this.assigned.set(name, { ...entry, value });
      if (array)
        this.arrays.set(name, [
          ...array.slice(0, sure),
          ...array.slice(sure, sure + 1).map((word) => unknownWord(word, name)),
        ]);
      this.doubtful.delete(name);
    }
  }

  environment(): Entry[] {
    return [...this.exported].flatMap((name) => this.assigned.get(name) ?? []);
  }

  /** The words of `"${ARGS[@]}"` are those of the array, so an edit is made there. */
  words(parsed: readonly ParsedWord[]): Word[] {
    const found = parsed.flatMap((word) => fields(word, this.variables));
    const arrays = found.map((span) =>
      this.arrays.get(WHOLE_ARRAY.exec(slice(this.text.value, span))?.[1] ?? ''),
    );
    refuseIfTooLong(sum(arrays.map((array) => array?.length ?? 0)));
    return lineWords(this.text, found).flatMap((word, at) => arrays[at] ?? word);
  }
}

function unknownWord(word: Word, name: string): Word {
  const append = (): never => {
    throw new CannotPatch(`the command ends with ${name}, which a branch of the script sets`);
  };
  return { ...word, value: unknownValue(name), append };
}

export function entryOf(text: Text, command: Command, assignment: Assignment, variables: Variables): Entry {
  const { name, value, pos, end } = assignment;
  const span = { start: value.pos, end };
  const before = assignment.append ? (variables.get(name) ?? unknownValue(name)) : '';
  return {
    name,
    value: value.type === 'Word' ? before + valueOf(value, variables) : unknownValue(name),
    offset: text.offset(pos),
    replace: (next) => text.edit(span, quotedLike(slice(text.value, span), next as string)),
    remove() {
      if (command.prefix.includes(assignment) || command.args.length > 1) {
        const blank = /^(\s|\\\n)*/.exec(text.value.slice(end, command.end))![0];
        return text.edit({ start: pos, end: end + blank.length }, '');
      }
      // An `export` of nothing would print every variable, and a list needs a command on each side of `&&`.
      const isLine =
        /(^|[^&|\s]\s*\n)\s*$/.test(text.value.slice(0, command.pos)) &&
        /^[ \t]*\n/.test(text.value.slice(end));
      return text.edit({ start: command.pos, end }, isLine ? '' : 'true');
    },
  };
}
