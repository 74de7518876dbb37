import { isMap } from '../support/plain-data.js';
import { Fields, parsedJson } from './fields.js';
import type { TraceFormat } from './formats/format.js';
import type { Layout } from './layout.js';
import { jsonValue } from './names.js';

/** The layout of JSON Lines, if an object among the file's first lines has the format's fields. */
export function findJsonlLayout(head: string[], format: TraceFormat): Layout | null {
  const layout = findJsonLayout(head, format);
  // A damaged first row is a problem to report, not a title to pass over.
  const beforeRows = head.findIndex((text) => /[{}]/.test(text));
  return layout && { ...layout, lines: { beforeRows, togglesQuote: () => false } };
}

/** The layout of JSON objects, if one of the first has the format's fields. */
export function findJsonLayout(head: string[], format: TraceFormat): Layout | null {
  const objects = head.map(objectIn).filter((object) => object !== null);
  const someHave = (fields: string[]): boolean =>
    objects.some((object) => fields.every((field) => jsonValue(object, field) !== undefined));
  if (!someHave(format.fields)) return null;
  return jsonLayout(format, format.time !== undefined && someHave([format.time]));
}

export function jsonLayout(format: TraceFormat, timed: boolean): Layout {
  return {
    format,
    timed,
    lines: null,
    fields(text, report) {
      const object = objectIn(text);
      if (!object) report('is not a complete JSON object');
      return object && new Fields((field) => jsonValue(object, field), report);
    },
  };
}

function objectIn(text: string): Record<string, unknown> | null {
  const value = parsedJson(text.trim());
  return isMap(value) ? value : null;
}
