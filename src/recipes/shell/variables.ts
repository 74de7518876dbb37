import type { Word as ParsedWord, WordPart } from 'unbash';
import { sum } from '../../support/numbers.js';
import { refuseIfTooLong, unknownValue } from '../text/references.js';
import type { Span } from '../text/text.js';

export type Variables = Map<string, string>;

/** What a word becomes: an unquoted variable may hold several words, or none. */
export function fields(word: ParsedWord, variables: Variables): (Span & { value: string })[] {
  const value = valueOf(word, variables);
  const isSplit = word.parts?.length === 1 && /^(Simple|Parameter)Expansion$/.test(word.parts[0]!.type);
  const values = isSplit ? value.split(/\s+/).filter(Boolean) : [value];
  return values.map((field) => ({ start: word.pos, end: word.end, value: field }));
}

export function valueOf(word: ParsedWord, variables: Variables): string {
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
      const filled = value || valueOf(operation.operand, variables);
      if (operation.operator.endsWith('=')) variables.set(parameter, filled);
      return filled;
    }
    case 'CommandExpansion':
    case 'ArithmeticExpansion':
    case 'ProcessSubstitution':
      return unknownValue('a command');
    default:
      return 'value' in part ? part.value : part.text;
  }
}
