import { InputError } from '../support/errors.js';
import { parseYaml } from './yaml/parse.js';
import { yamlValue } from './yaml/scalars.js';

/** An entry of an InferenceX `perf-changelog.yaml`. */
export interface ChangelogEntry {
  config_keys: string[];
  description: string[];
  /** `XXX` may stand for the number of a pull request that is not open yet. */
  pr_link: string;
  scenario_type?: string[];
}

/** The changelog's text with the entry at its end, once. The file's checker allows no earlier byte to change. */
export function withEntry(source: string, file: string, entry: ChangelogEntry): string {
  const refusal = (message: string): InputError => new InputError([{ file, message }]);
  if (entry.config_keys.length === 0 || entry.description.length === 0 || !entry.pr_link) {
    throw refusal('an entry needs config keys, a description and a link to its pull request');
  }
  const [document, second] = parseYaml(source, file);
  const isBlockList = Array.isArray(document?.data) && /^\ufeff?- /m.test(source) && !/^\.\.\./m.test(source);
  if (second || (document && !isBlockList) || source.includes('\ufffd'))
    throw refusal('is not a changelog: a UTF-8 list of entries that start with "- "');
  const text = entryText(entry);
  if (source.endsWith(text)) return source;
  const gap = source === '' || /\n\r?\n$/.test(source) ? '' : source.endsWith('\n') ? '\n' : '\n\n';
  return source + gap + text;
}

function entryText({ config_keys, scenario_type = [], description, pr_link }: ChangelogEntry): string {
  const list = (key: string, items: string[]): string[] =>
    items.length > 0 ? [`${key}:`, ...items.map((item) => `  - ${item}`)] : [];
  const lines = [
    ...list(
      'config-keys',
      config_keys.map((key) => yamlValue(key)),
    ),
    ...list(
      'scenario-type',
      scenario_type.map((type) => yamlValue(type)),
    ),
    ...list(
      'description',
      description.map((line) => yamlValue(line, 'QUOTE_DOUBLE')),
    ),
    `pr-link: ${/^https?:\/\/[\w./-]+$/.test(pr_link) ? pr_link : yamlValue(pr_link)}`,
  ];
  return `- ${lines.join('\n  ')}\n`;
}
