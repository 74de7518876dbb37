import { Fields, plainName } from './fields.js';
import type { TraceFormat } from './formats/format.js';
import type { Layout } from './layout.js';

type JsonObject = Record<string, unknown>;

/** The layout of JSON Lines, if an object among the file's first lines has the format's fields. */
export function findJsonlLayout(head: string[], format: TraceFormat): Layout | null {
  const fits = (object: JsonObject | null): boolean =>
    object !== null && format.fields.every((name) => valueOf(object, name) !== undefined);
  if (!head.some((text) => fits(objectIn(text)))) return null;
  return {
    format,
    // A damaged first row is a problem to report, not a title to pass over.
    linesBeforeRows: head.findIndex((text) => /[{}]/.test(text)),
    togglesQuote: () => false,
    fields(text, report) {
      const object = objectIn(text);
      if (!object) report('is not a complete JSON object');
      return object && new Fields((name) => valueOf(object, name), report);
    },
  };
}

function objectIn(text: string): JsonObject | null {
  const json = text.trim();
  try {
    return json.startsWith('{') ? (JSON.parse(json) as JsonObject) : null;
  } catch {
    return null;
  }
}

function valueOf(object: JsonObject, name: string): unknown {
  if (name in object) return object[name];
  const wanted = plainName(name);
  return Object.entries(object).find(([key]) => plainName(key) === wanted)?.[1];
}
