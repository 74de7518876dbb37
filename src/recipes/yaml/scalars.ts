import type { Scalar } from 'yaml';
import { quotedText, type Quoting } from '../text/quoted.js';
import { fileText, slice, spliced, type Span, type Splice, type Text } from '../text/text.js';

/** Only double quotes can hold these. */
const UNPRINTABLE = /[^\x20-\x7e\u00a1-\u2027\u202a-\ufefe]/;
/** Text to every YAML version, in a block or between brackets. */
const PLAIN = /^(?!(y|n|yes|no|on|off|true|false|null)$)(--?)?[A-Za-z_/][\w./=+@-]*$/i;

/** A value on one line, with text in the given style where that can hold it. Lists and maps are JSON. */
export function yamlValue(value: unknown, style?: Scalar.Type): string {
  // YAML 1.1 takes an exponent for a number only after a decimal point.
  if (typeof value === 'number') return String(value).replace(/^(-?\d+)e/, '$1.0e');
  if (typeof value !== 'string' || style === 'QUOTE_DOUBLE' || UNPRINTABLE.test(value)) return json(value);
  return style !== 'QUOTE_SINGLE' && PLAIN.test(value) ? value : `'${value.replaceAll("'", "''")}'`;
}

function json(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

const printable = (text: string): string | null => (UNPRINTABLE.test(text) ? null : text);

const BLOCK: Quoting = { unit: /\S/g, escape: printable };
const QUOTINGS: Record<Scalar.Type, Quoting> = {
  BLOCK_FOLDED: BLOCK,
  BLOCK_LITERAL: BLOCK,
  PLAIN: { unit: /\S/g, escape: (text) => (/:( |$)|(^| )#|[[\]{},]/.test(text) ? null : printable(text)) },
  QUOTE_SINGLE: { unit: /''|\S/g, escape: (text) => printable(text.replaceAll("'", "''")) },
  QUOTE_DOUBLE: {
    unit: /(?<blank>\\[\snrtvf])|\\(x..|u....|.)|\S/g,
    escape: (text) => json(text).slice(1, -1),
  },
};

/** A scalar as text. One of several words keeps its layout under edits; `rewrite` replaces it whole. */
export function scalarText(
  source: string,
  node: Scalar,
  span: Span,
  rewrite: (value: string) => Splice,
): Text {
  const value = typeof node.value === 'string' ? node.value : (node.source ?? '');
  const style = node.type ?? 'PLAIN';
  const header = style.startsWith('BLOCK') ? slice(source, span).search(/[\r\n]|$/) : 0;
  const quotes = style.startsWith('QUOTE') ? 1 : 0;
  const body = { start: span.start + header + quotes, end: span.end - quotes };
  const quoted = quotedText(fileText(source), body, value, QUOTINGS[style], rewrite);
  return {
    ...quoted,
    edit(part, text, gap) {
      // How a plain scalar starts decides its type, and it cannot end in a blank.
      const mayChangeType = style === 'PLAIN' && part.start === 0 && !/^[A-Za-z_]\w*=|^\$\{/.test(text);
      const losesBlank = style === 'PLAIN' && part.end === value.length && /\s$/.test(text);
      if (!mayChangeType && !losesBlank && value.trim() !== '') return quoted.edit(part, text, gap);
      return rewrite(spliced(value, part, (gap ? slice(value, gap) : '') + text));
    },
  };
}
