import type { Path } from '../../support/plain-data.js';
import type { Entry, Table } from '../deployment.js';
import { asWritten } from '../shell/words.js';
import { unknownValue } from '../text/references.js';
import { Unreadable, type Text } from '../text/text.js';
import { pathsIn, textOf } from '../yaml/data.js';
import type { Tree, YamlTree } from '../yaml/tree.js';
import { requireMap } from './flag-map.js';

// The ways in which files list environment variables. Values are text, going in and coming out.

type Fill = (text: Text) => Text;

/** `NAME: value`, with no references to other variables. */
export function mapVariables(tree: Tree, map: Path): Table {
  requireMap(tree, map);
  const entries = pathsIn(tree, map).flatMap((path): Entry[] => {
    const value = textOf(tree.get(path));
    const edits = { replace: (next: unknown) => tree.set(path, next), remove: () => tree.remove(path) };
    return value === undefined ? [] : [{ name: path.at(-1)!, value, offset: tree.offset(path), ...edits }];
  });
  return { entries, add: (name, value) => tree.set([...map, name], value) };
}

/** `- { name, value }`. A value may refer to earlier ones, which `known` gathers for `fill`. */
export function pairVariables(
  tree: YamlTree,
  list: Path,
  fill: Fill = (text) => text,
  known = new Map<string, string>(),
): Table {
  const entries = pathsIn(tree, list).map((path): Entry => {
    const name = textOf(tree.get([...path, 'name']));
    if (name === undefined) throw new Unreadable(tree.offset(path), 'a variable needs a name');
    const isElsewhere = tree.get([...path, 'valueFrom']) !== undefined;
    const value = isElsewhere ? unknownValue(name) : fill(tree.text([...path, 'value'])).value;
    known.set(name, value);
    const remove: Entry['remove'] = () => tree.remove(path);
    const replace: Entry['replace'] = (next) =>
      isElsewhere ? remove() : tree.set([...path, 'value'], asWritten(next as string, fill));
    return { name, value, offset: tree.offset(path), replace, remove };
  });
  return {
    entries,
    add: (name, value) => tree.insert(list, [{ name, value: asWritten(value as string, fill) }]),
  };
}

/** A map, or a list of `NAME=value`. A name with no value is passed on from the host. */
export function composeVariables(tree: YamlTree, place: Path, fill: Fill): Table {
  const isList = Array.isArray(tree.get(place));
  const entries = pathsIn(tree, place).map((path): Entry => {
    const text = fill(tree.text(path));
    const name = isList ? text.value.split('=')[0]! : path.at(-1)!;
    const start = isList ? name.length + 1 : 0;
    const isPassedOn = isList ? !text.value.includes('=') : tree.get(path) === null;
    // `${NAME:-}` hands the host's value on, if it has one.
    const inherits = isPassedOn || tree.text(path).value.slice(start) === `\${${name}:-}`;
    const remove: Entry['remove'] = () => tree.remove(path);
    return {
      name,
      value: inherits ? { inherit: true } : text.value.slice(start),
      offset: tree.offset(path),
      replace: (next) =>
        isPassedOn ? remove() : text.edit({ start, end: text.value.length }, next as string),
      remove,
    };
  });
  return {
    entries,
    add(name, value) {
      const written = asWritten(value as string, fill);
      return isList ? tree.insert(place, [`${name}=${written}`]) : tree.set([...place, name], written);
    },
  };
}
