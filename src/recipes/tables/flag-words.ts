import type { EngineAdapter } from '../../engines/adapter.js';
import type { FlagValue } from '../../spec/schema.js';
import type { Entry, Table } from '../deployment.js';
import { flagWords, isFlagWord, MODEL_FLAGS, typed } from '../flags.js';
import type { Word } from '../shell/words.js';
import { unknownsIn, unknownValue } from '../text/references.js';
import { CannotPatch, Unreadable } from '../text/text.js';

/** A flag's word, and the words after it up to the next flag. */
interface Phrase {
  flag: Word;
  values: Word[];
}

export interface CommandFlags extends Table {
  /** The words that belong to no flag. */
  positionals: string[];
}

/** The flags among the words that follow an engine's program, whose last word is `program`. */
export function wordFlags(adapter: EngineAdapter, program: Word | undefined, words: Word[]): CommandFlags {
  const phrases: Phrase[] = [];
  const positionals: Word[] = [];
  const further: Word[] = [];
  let open: Phrase | undefined;
  for (const word of words) {
    const isDue = !!open && open.values.length === 0 && !isSwitch(adapter, open.flag);
    if (!isDue) refuseJoined(word);
    if (isFlagWord(word.value)) {
      phrases.push({ flag: word, values: [] });
      open = word.value.includes('=') ? undefined : phrases.at(-1);
    } else if (open && isFurtherFlags(word, isDue)) {
      further.push(word);
      open = undefined;
    } else (open?.values ?? positionals).push(word);
  }
  const namesModel = phrases.some(({ flag }) => MODEL_FLAGS.includes(adapter.canonical(flag.value, true)[0]));
  if (!namesModel && positionals.length === 0) positionals.push(...takeLateModel(adapter, phrases));

  const joinsValues =
    phrases.findLast(({ flag, values }) => values.length > 0 || flag.value.includes('='))?.values.length ===
    0;
  return {
    positionals: [...positionals, ...further].map(({ value }) => value),
    entries: phrases.map((phrase) => entryOf(adapter, phrase)),
    add(name, value) {
      const added = wordsFor(adapter, name, value);
      const last = words.at(-1) ?? program;
      if (!last) throw new CannotPatch('the container has no command to add it to');
      return last.append(joinsValues && added.length === 2 ? [added.join('=')] : added, phrases.at(-1)?.flag);
    },
  };
}

function isSwitch(adapter: EngineAdapter, flag: Word): boolean {
  return typeof adapter.canonical(flag.value, '1')[1] === 'boolean';
}

/** `"$@"`, or an `$EXTRA` where no value is due, is no part of the flag before it. */
function isFurtherFlags({ value }: Word, isValueDue: boolean): boolean {
  const [name] = unknownsIn(value);
  return name !== undefined && value === unknownValue(name) && (!isValueDue || name === '@' || name === '*');
}

function refuseJoined({ value, offset }: Word): void {
  const [, flag] = /^(--[a-z][\w-]*) +\S/.exec(value) ?? [];
  if (flag)
    throw new Unreadable(offset, `${flag} and its value are one word; part them, or join them with "="`);
}

/** A model may also stand after flags, where it follows a switch or another flag's value. */
function takeLateModel(adapter: EngineAdapter, phrases: Phrase[]): Word[] {
  const holder = phrases.findLast(({ flag, values }) => {
    if (values.length !== (isSwitch(adapter, flag) ? 1 : 2)) return false;
    const [first, last] = [values[0]!.value, values.at(-1)!.value];
    return /^[^=]*\/[^=]*$/.test(last) || (/^[\d.]+$/.test(first) && /^[A-Za-z]/.test(last));
  });
  return holder?.values.splice(-1) ?? [];
}

function entryOf(adapter: EngineAdapter, { flag, values }: Phrase): Entry {
  const [, spelling = '', inline] = /^([^=]*)(?:=(.*))?$/s.exec(flag.value)!;
  const given = (inline === undefined ? values.map(({ value }) => value) : [inline]).map(typed);
  const [name, value] = adapter.canonical(spelling, given.length > 1 ? given : (given[0] ?? true));
  const remove: Entry['remove'] = () => {
    const last = values.at(-1) ?? flag;
    if (last.row !== flag.row) throw new CannotPatch('the flag and its value stand in two lists');
    return flag.remove(last);
  };
  return {
    name,
    value,
    offset: flag.offset,
    remove,
    replace(next) {
      const [first, second, ...more] = wordsFor(adapter, name, next);
      if (more.length === 0 && given.length === 1) {
        const word = second ?? /=(.*)/s.exec(first!)?.[1];
        if (word !== undefined && inline !== undefined)
          return flag.replace(`${spelling}=${word}`, spelling.length + 1);
        if (second !== undefined) return values[0]!.replace(second);
      }
      // In another shape it is removed here, and then added at the end.
      return second === undefined && values.length === 0 ? flag.replace(first!) : remove();
    },
  };
}

function wordsFor(adapter: EngineAdapter, name: string, value: FlagValue): string[] {
  const words = flagWords(adapter, name, value);
  if (words.length === 0)
    throw new CannotPatch('the engine takes it from its config file, not from the command');
  return words;
}
