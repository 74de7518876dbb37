import { forEachChild, parse, type Command, type SyntaxNode } from 'unbash';
import type { Entry } from '../deployment.js';
import { slice, Unreadable, type Splice, type Text } from '../text/text.js';
import { entryOf, Scope } from './scope.js';
import { valueOf } from './variables.js';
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

const MAX_COMMANDS = 2000;
const DECLARES = /^(export|readonly|declare|typeset|local)$/;

export function commandsOf(text: Text, known: ReadonlyMap<string, string>): ShellCommand[] {
  const script = parse(text.value);
  const [error] = script.errors ?? [];
  if (error) throw new Unreadable(text.offset(error.pos), `not a valid shell command: ${error.message}`);
  const scope = new Scope(text, known);
  return simpleCommands(script).flatMap(({ command, branchEnd }) => {
    scope.leaveBranchesBefore(command.pos);
    const { name, prefix, args } = command;
    if (!name || DECLARES.test(name.value)) {
      scope.declare(command, branchEnd);
      return [];
    }
    const plain = args.filter((arg) => arg.type === 'Word');
    if (name.value === 'unset') for (const { value } of plain) scope.unset(value, branchEnd);
    const own = prefix.flatMap((part) =>
      part.type === 'Assignment' ? entryOf(text, command, part, scope.variables) : [],
    );
    const front = { start: name.pos, end: name.pos };
    return {
      words: scope.words([name, ...plain]),
      env: [...scope.environment(), ...own],
      output: command.redirects.flatMap((one) =>
        one.operator === '>' && one.target ? valueOf(one.target, scope.variables) : [],
      )[0],
      assign: (variable, value) => text.edit(front, `${variable}=${quotedLike('', value)} `),
    };
  });
}

/** Each with the end of the innermost branch that it stands in. */
function simpleCommands(script: SyntaxNode): { command: Command; branchEnd: number }[] {
  const commands: { command: Command; branchEnd: number }[] = [];
  const walk = (node: SyntaxNode, branchEnd: number): void => {
    if (node.type === 'Command') commands.push({ command: node, branchEnd });
    else forEachChild(node, (child) => walk(child, isChoice(node) ? child.end : branchEnd));
  };
  walk(script, Infinity);
  if (commands.length > MAX_COMMANDS) throw new Unreadable(0, `more than ${MAX_COMMANDS} commands`);
  return commands;
}

/** `[ -n "$BIG" ] && TP=8` is a choice, and `cd /srv && TP=8` is not. */
function isChoice(node: SyntaxNode): boolean {
  if (node.type !== 'AndOr') return node.type === 'If' || node.type === 'Case';
  const first = node.commands[0];
  return (
    first?.type === 'TestCommand' ||
    (first?.type === 'Command' && /^(\[|test)$/.test(first.name?.value ?? ''))
  );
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
