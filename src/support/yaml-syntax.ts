import type { Problem } from './errors.js';

/** After a syntax error, most others only follow from it. */
const MAX_SYNTAX_PROBLEMS = 8;

export const UNKNOWN_ALIAS = 'no anchor has this name; quote text that starts with "*"';

/** What pasting leaves behind, and the parser reports only by its effects. */
const PASTE_MARKS: [RegExp, string][] = [
  [/^\s*```/, 'a Markdown fence is not part of the file; remove it'],
  [/(^ *|:)\u00a0/, 'a no-break space stands where a plain space is needed'],
  [/^ *\t\s*[\w-]+:/, 'YAML is indented with spaces, not tabs'],
];

/** The parser's message in plain words, and without the source, which may hold a secret. */
export function syntaxMessage({ code, message }: { code: string; message: string }): string {
  if (code === 'MULTIPLE_DOCS') return 'a second YAML document starts here; a file holds one spec';
  if (code === 'TAG_RESOLVE_FAILED') return 'unknown YAML tag; quote text that starts with "!"';
  if (code === 'NON_STRING_KEY') return 'a key must be text; quote a value that starts with "{{"';
  return `not valid YAML or JSON: ${message.replace(/: ".*/s, '')}`;
}

/** The first few syntax problems of a text, after their likely causes. */
export function withLikelyCauses(problems: Problem[], text: string, file: string): Problem[] {
  const lines = text.split('\n');
  const causes = PASTE_MARKS.flatMap(([mark, message]) => {
    const line = lines.findIndex((one) => mark.test(one)) + 1;
    return line > 0 ? [{ file, line, message }] : [];
  });
  return [...causes, ...problems].slice(0, MAX_SYNTAX_PROBLEMS);
}
