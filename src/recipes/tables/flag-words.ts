import type { EngineAdapter } from '../../engines/adapter.js';
import type { FlagValue } from '../../spec/schema.js';
import type { Entry, Table } from '../deployment.js';
import { flagWords, isFlagWord, MODEL_FLAGS, typed } from '../flags.js';
import type { Word } from '../shell/words.js';
import { CannotPatch } from '../text/text.js';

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
  for (const word of words) {
    const open = phrases.at(-1);
    if (isFlagWord(word.value)) phrases.push({ flag: word, values: [] });
    else if (open && !open.flag.value.includes('=')) open.values.push(word);
    else positionals.push(word);
  }
  const namesModel = phrases.some(({ flag }) => MODEL_FLAGS.includes(adapter.canonical(flag.value, true)[0]));
  if (!namesModel && positionals.length === 0) positionals.push(...takeLateModel(adapter, phrases));

  const joinsValues =
    phrases.findLast(({ flag, values }) => values.length > 0 || flag.value.includes('='))?.values.length ===
    0;
  return {
    positionals: positionals.map(({ value }) => value),
    entries: phrases.map((phrase) => entryOf(adapter, phrase)),
    add(name, value) {
      const added = wordsFor(adapter, name, value);
      const last = words.at(-1) ?? program;
      if (!last) throw new CannotPatch('the container has no command to add it to');
      return last.append(joinsValues && added.length === 2 ? [added.join('=')] : added, phrases.at(-1)?.flag);
    },
  };
}

/** A model may also stand after flags, where it follows a switch or another flag's value. */
function takeLateModel(adapter: EngineAdapter, phrases: Phrase[]): Word[] {
  const holder = phrases.findLast(({ flag, values }) => {
    const isSwitch = typeof adapter.canonical(flag.value, '1')[1] === 'boolean';
    return values.length === (isSwitch ? 1 : 2) && /^[^=]*\/[^=]*$/.test(values.at(-1)!.value);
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
