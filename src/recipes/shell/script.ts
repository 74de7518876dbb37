import {
  forEachChild,
  parse,
  type Assignment,
  type Command,
  type SyntaxNode,
  type Word as ParsedWord,
  type WordPart,
} from 'unbash';
import { sum } from '../../support/numbers.js';
import type { Entry } from '../deployment.js';
import { refuseIfTooLong, unknownValue } from '../text/references.js';
import { slice, Unreadable, type Span, type Splice, type Text } from '../text/text.js';
import { lineWords, quotedLike, type Word } from './words.js';

/** A simple command of a script. Nothing is ever run: only the script's own variables are filled in. */
export interface ShellCommand {
  words: Word[];
  /** What was exported before it, and the assignments in front of it. */
  env: Entry[];
  /** The file that `>` sends its output to. */
  output?: string;
  /** Puts an assignment in front of it. */
  assign(name: string, value: string): Splice;
}

type Variables = Map<string, string>;

const MAX_COMMANDS = 2000;

export function commandsOf(text: Text, known: ReadonlyMap<string, string>): ShellCommand[] {
  const script = parse(text.value);
  const [error] = script.errors ?? [];
  if (error) throw new Unreadable(text.offset(error.pos), `not a valid shell command: ${error.message}`);
  const variables = new Map(known);
  const assigned = new Map<string, Entry>();
  const exported = new Set<string>();
  return simpleCommands(script).flatMap((command) => {
    const { name, prefix, args } = command;
    const assignments = [...prefix, ...args].filter((part) => part.type === 'Assignment');
    const entries = assignments.map((assignment) => entryOf(text, command, assignment, variables));
    if (!name || name.value === 'export') {
      for (const entry of entries) {
        variables.set(entry.name, entry.value as string);
        assigned.set(entry.name, entry);
      }
      for (const arg of args) exported.add(arg.type === 'Word' ? arg.value : arg.name);
      return [];
    }
    const found = [name, ...args].flatMap((word) => (word.type === 'Word' ? fields(word, variables) : []));
    const front = { start: name.pos, end: name.pos };
    return {
      words: lineWords(text, found),
      env: [...[...exported].flatMap((variable) => assigned.get(variable) ?? []), ...entries],
      output: command.redirects.flatMap((one) =>
        one.operator === '>' && one.target ? valueOf(one.target, variables) : [],
      )[0],
      assign: (variable, value) => text.edit(front, `${variable}=${quotedLike('', value)} `),
    };
  });
}

function simpleCommands(script: SyntaxNode): Command[] {
  const commands: Command[] = [];
  const walk = (node: SyntaxNode): void => {
    if (node.type === 'Command') commands.push(node);
    else forEachChild(node, walk);
  };
  walk(script);
  if (commands.length > MAX_COMMANDS) throw new Unreadable(0, `more than ${MAX_COMMANDS} commands`);
  return commands;
}

/** Words split as a shell would, by a program that expands nothing and reads line breaks as spaces. */
export function splitWords(text: Text): Word[] {
  const masked = text.value
    .replace(/\\?\r?\n/g, (end) => ' '.repeat(end.length))
    .replace(/[$`#;&|<>()]/g, '_');
  const script = parse(`: ${masked}`);
  const command = script.commands[0]?.command;
  if (script.errors?.length || command?.type !== 'Command') {
    throw new Unreadable(text.offset(0), 'the command has a quote that is never closed');
  }
  const found = command.args.map(({ pos, end }) => {
    const span = { start: pos - 2, end: end - 2 };
    return { ...span, value: unquoted(slice(text.value, span)) };
  });
  return lineWords(text, found);
}

function unquoted(word: string): string {
  return word.replace(
    /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)/gs,
    (_, single?: string, double?: string, escaped?: string) =>
      single ?? double?.replace(/\\(.)/gs, '$1') ?? escaped!,
  );
}

function entryOf(text: Text, command: Command, assignment: Assignment, variables: Variables): Entry {
  const { name, value, pos, end } = assignment;
  const span = { start: value.pos, end };
  return {
    name,
    value: value.type === 'Word' && !assignment.append ? valueOf(value, variables) : unknownValue(name),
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

/** What a word becomes: an unquoted variable may hold several words, or none. */
function fields(word: ParsedWord, variables: Variables): (Span & { value: string })[] {
  const value = valueOf(word, variables);
  const isSplit = word.parts?.length === 1 && /^(Simple|Parameter)Expansion$/.test(word.parts[0]!.type);
  const values = isSplit ? value.split(/\s+/).filter(Boolean) : [value];
  return values.map((field) => ({ start: word.pos, end: word.end, value: field }));
}

function valueOf(word: ParsedWord, variables: Variables): string {
  return word.parts ? joined(word.parts, variables) : word.value;
}

function joined(parts: readonly WordPart[], variables: Variables): string {
  const values = parts.map((part) => partValue(part, variables));
  refuseIfTooLong(sum(values.map((value) => value.length)));
  return values.join('');
}

function partValue(part: WordPart, variables: Variables): string {
  switch (part.type) {
    case 'DoubleQuoted':
    case 'LocaleString':
      return joined(part.parts, variables);
    case 'SimpleExpansion':
      return variables.get(part.text.slice(1)) ?? unknownValue(part.text.slice(1));
    case 'ParameterExpansion': {
      const { operation, parameter, prefix, index } = part;
      const value = variables.get(parameter);
      if (prefix || index) return unknownValue(parameter);
      if (!operation) return value ?? unknownValue(parameter);
      if (operation.type !== 'Default' || !/[-=]/.test(operation.operator)) return unknownValue(parameter);
      return value || valueOf(operation.operand, variables);
    }
    case 'CommandExpansion':
    case 'ArithmeticExpansion':
    case 'ProcessSubstitution':
      return unknownValue('a command');
    default:
      return 'value' in part ? part.value : part.text;
  }
}
