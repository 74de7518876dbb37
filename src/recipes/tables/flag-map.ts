import type { EngineAdapter } from '../../engines/adapter.js';
import { asOptions } from '../../engines/trtllm/flags.js';
import type { Args, FlagValue } from '../../spec/schema.js';
import { isMap, type Path } from '../../support/plain-data.js';
import type { Entry, Table } from '../deployment.js';
import { flagWords, plainName } from '../flags.js';
import { Unreadable } from '../text/text.js';
import { partAt, pathsIn } from '../yaml/data.js';
import type { Tree } from '../yaml/tree.js';

const MAX_FLAGS = 1000;

/** A map whose keys are an engine's flags. Without an adapter, they are another program's. */
export function mapFlags(tree: Tree, map: Path, adapter?: EngineAdapter): Table {
  requireMap(tree, map);
  if (pathsIn(tree, map).length > MAX_FLAGS)
    throw new Unreadable(tree.offset(map), `more than ${MAX_FLAGS} flags in one map`);
  return adapter?.spread ? nestedOptions(tree, map, adapter) : flatFlags(tree, map, adapter);
}

/** Flags as the engine's own config file has them. */
export function asFileData(adapter: EngineAdapter, args: Args): object {
  if (adapter.spread) return asOptions(args);
  return Object.fromEntries(Object.entries(args).map(([flag, value]) => flatEntry(adapter, flag, value)));
}

function flatFlags(tree: Tree, map: Path, adapter?: EngineAdapter): Table {
  const canonical = (key: string, value: FlagValue): [string, FlagValue] =>
    adapter ? adapter.canonical(key, value) : plainName(key, value);
  const keys = pathsIn(tree, map).map((path) => path.at(-1)!);
  const usesUnderscores = keys.some((key) => key.includes('_')) && !keys.some((key) => key.includes('-'));
  const spelled = (key: string): string =>
    usesUnderscores ? key.replace(/^[^.]*/, (word) => word.replaceAll('-', '_')) : key;
  const entries = keys.flatMap((key): Entry[] => {
    const path = [...map, key];
    const written = tree.get(path) as FlagValue;
    if (written === null) return [];
    const [name, value] = canonical(key, written);
    const replace: Entry['replace'] = (next) => {
      const [wantedKey, wanted] = flatEntry(adapter, name, next);
      const isNegated = canonical(key, true)[1] === false;
      if (isNegated !== (wantedKey !== name)) {
        const isFree = !keys.includes(spelled(wantedKey));
        return (isFree ? tree.rename?.(path, spelled(wantedKey)) : undefined) ?? tree.remove(path);
      }
      return tree.set(path, isMap(written) && isMap(next) ? next : wanted);
    };
    return [{ name, value, offset: tree.offset(path), replace, remove: () => tree.remove(path) }];
  });
  return {
    entries,
    add(name, value) {
      const [key, written] = flatEntry(adapter, name, value);
      return tree.set([...map, spelled(key)], written);
    },
  };
}

/** Many engine versions drop a `false` and read no nested map, but all take `no-x: true` and JSON text. */
function flatEntry(adapter: EngineAdapter | undefined, name: string, value: FlagValue): [string, FlagValue] {
  const words = adapter && value === false ? flagWords(adapter, name, value) : [];
  if (words.length === 1) return [words[0]!.replace(/^--/, ''), true];
  return [name, isMap(value) ? JSON.stringify(value) : value];
}

/** Options as TensorRT-LLM nests them, where each one in a `_config` map is a flag of its own. */
function nestedOptions(tree: Tree, map: Path, adapter: EngineAdapter): Table {
  const placed = (name: string, value: FlagValue): [Path, unknown] => {
    const path: string[] = [];
    for (let part: unknown = asOptions({ [name]: true }); isMap(part); part = Object.values(part)[0]) {
      path.push(Object.keys(part)[0]!);
    }
    return [[...map, ...path], partAt(asOptions({ [name]: value }), path)];
  };
  const isSpread = (path: Path): boolean => {
    const [name] = adapter.canonical(path.at(-1)!, true);
    return isMap(tree.get(path)) && adapter.spread!(name, { option: true })[0]![0] !== name;
  };
  const paths = pathsIn(tree, map).flatMap((path) => (isSpread(path) ? pathsIn(tree, path) : [path]));
  const entries = paths.flatMap((path): Entry[] => {
    const [name, value] = adapter.canonical(path.slice(map.length).join('.'), tree.get(path) as FlagValue);
    const replace: Entry['replace'] = (next) => tree.set(path, placed(name, next)[1]);
    return value === null
      ? []
      : [{ name, value, offset: tree.offset(path), replace, remove: () => tree.remove(path) }];
  });
  return { entries, add: (name, value) => tree.set(...placed(name, value)) };
}

export function requireMap(tree: Tree, path: Path): void {
  const value = tree.get(path) ?? {};
  if (!isMap(value)) throw new Unreadable(tree.offset(path), `${path.join('.')} must be a map`);
}
