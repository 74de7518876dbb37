import { adapterNamedBy } from '../../spec/engine-rules.js';
import { InputError } from '../../support/errors.js';
import { isMap, valueAt } from '../../support/plain-data.js';
import { sectionOf } from './literals.js';
import { Literal, readYaml } from './yaml.js';

/** Applies one `--set a.b=value` to the data. */
export function withOverride(data: unknown, assignment: string): { data: unknown; key: string } {
  const [, key = '', text = ''] = /^([^=]*)=(.*)$/s.exec(assignment) ?? [];
  const path = pathOf(key.trim(), data);
  if (path.includes('')) {
    throw new InputError([{ file: '--set', message: 'expected KEY=VALUE, such as trace.time_scale=10' }]);
  }
  const value = valueOf(text, `--set ${key}`);
  const isFlag = /^engine\.(roles\.\w+\.)?args$/.test(path.slice(0, -1).join('.'));
  // Over a deployment file a null has to stay, to remove the file's value too.
  const keepsNull =
    valueAt(data, 'engine.from') !== undefined && sectionOf(path) !== undefined && path[0] === 'engine';
  const isRemoval = value instanceof Literal && value.value === null && !keepsNull;
  return {
    data: withValue(isFlag ? withoutFlag(data, path) : data, path, isRemoval ? undefined : value),
    key: key.trim(),
  };
}

/** The names of flags and knobs may hold dots. A dot leads into a flag's value only if that is a map already. */
function pathOf(key: string, data: unknown): string[] {
  const [, map, name = ''] = /^(engine\.(?:roles\.\w+\.)?args|search\.space)\.(.+)$/s.exec(key) ?? [];
  const isInMap = map !== 'search.space' && isBranch(valueAt(data, `${map}.${name.split('.')[0]}`));
  return map && !isInMap ? [...map.split('.'), name] : key.split('.');
}

export function isBranch(value: unknown): value is Record<string, unknown> {
  return isMap(value) && !(value instanceof Literal);
}

/** Lists, maps, quoted text, numbers, booleans and null are read as in the file. All else is text, "#" and ": " too. */
function valueOf(text: string, place: string): unknown {
  if (!/^\s*[[{"']|^[-+.]?\w[\w.+-]*$/.test(text)) return text;
  const { data, problems } = readYaml(text, place);
  if (problems.length > 0) throw new InputError(problems);
  return data;
}

/** An override replaces the file's flag however the file spells it. */
function withoutFlag(data: unknown, path: string[]): unknown {
  const [map, flag] = [path.slice(0, -1), path.at(-1)!];
  const [adapter, args] = [adapterNamedBy(data), valueAt(data, map.join('.'))];
  if (!adapter || !isBranch(args)) return data;
  const nameOf = (spelling: string): string => adapter.canonical(spelling, true)[0];
  const others = Object.entries(args).filter(([name]) => name === flag || nameOf(name) !== nameOf(flag));
  return withValue(data, map, Object.fromEntries(others));
}

/** Copies along the path, as YAML's aliases share their parts. `undefined` removes a key. */
function withValue(data: unknown, [name, ...rest]: string[], value: unknown): unknown {
  if (name === undefined) return value;
  if (Array.isArray(data) && /^\d+$/.test(name)) {
    return data.toSpliced(Number(name), 1, withValue(data[Number(name)], rest, value));
  }
  const map = isBranch(data) ? data : {};
  const changed = { ...map, [name]: withValue(map[name], rest, value) };
  if (rest.length === 0 && value === undefined) delete changed[name];
  return changed;
}
