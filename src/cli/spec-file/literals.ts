import type { Problem } from '../../support/errors.js';
import { isMap, type Path } from '../../support/plain-data.js';
import { Literal } from './yaml.js';

/** Keys that take only text, where `name: 2024` or a revision of digits is text too. */
const TEXT_KEY =
  /^(name|seed_from|model\.(id|config)|engine\.(revision|((roles\.\w+\.)?command|docker_args)\.\d+)|trace\.path|hardware\.gpu_kind)$/;

/** Keys that take no text, where a template's quotes around a number mean nothing. */
const NUMBER_KEY = /^(slo\.|load\.|search\.(?!space\.)|hardware\.gpus$|trace\.(time|length)_scale)/;

/** Replaces each Literal with its meaning at its key, so that `1.10` or `0755` reaches the engine as typed. */
export function settleLiterals(data: unknown): { data: unknown; problems: Problem[] } {
  const problems: Problem[] = [];
  const settle = (value: unknown, path: Path, inJson: boolean): unknown => {
    if (value instanceof Literal) {
      const message = ambiguity(value, path, inJson);
      if (message) problems.push({ key: path.join('.'), message });
      return inJson ? value.value : meaningOf(value, path);
    }
    if (typeof value === 'string' && /^\d+(\.\d+)?$/.test(value) && NUMBER_KEY.test(path.join('.')))
      return Number(value);
    if (Array.isArray(value)) return value.map((item, at) => settle(item, [...path, String(at)], inJson));
    if (!isMap(value)) return value;
    const isJson = inJson || sectionOf(path) !== undefined;
    return Object.fromEntries(
      Object.entries(value).map(([name, child]) => [name, settle(child, [...path, name], isJson)]),
    );
  };
  return { data: settle(data, [], false), problems };
}

/** Whether the path leads into the value of a flag or of a variable. */
export function sectionOf(path: Path): 'args' | 'env' | undefined {
  const [top, map, name] = path[1] === 'roles' ? path.toSpliced(1, 2) : path;
  if (name === undefined) return undefined;
  if (top === 'engine' && (map === 'args' || map === 'env')) return map;
  if (top === 'search' && map === 'space') return /^(\w+\.)?env\./.test(name) ? 'env' : 'args';
  return undefined;
}

function meaningOf({ value, source }: Literal, path: Path): unknown {
  if (value === null) return null;
  if (TEXT_KEY.test(path.join('.'))) return source;
  const section = sectionOf(path);
  const isPassedOn = section === 'env' || (section === 'args' && typeof value === 'number');
  return isPassedOn && String(value) !== source ? source : value;
}

function ambiguity({ value, source }: Literal, path: Path, inJson: boolean): string | undefined {
  if (!inJson && source === '' && sectionOf(path) === 'args' && path[0] === 'engine') {
    return 'has no value; write true for a bare flag, or null to leave the flag out';
  }
  // In a map, which the engine gets as JSON, turning a number into text would change its type.
  const losesDigits = /^[-+]?0\d/.test(source) || (/^[-+]?\d+$/.test(source) && !Number.isSafeInteger(value));
  if (inJson && losesDigits)
    return 'JSON would change this number; quote it, or give the whole map as quoted JSON text';
  return undefined;
}
