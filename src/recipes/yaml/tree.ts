import {
  isAlias,
  isMap,
  isScalar,
  isSeq,
  type Node,
  type Pair,
  type Scalar,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';
import type { Path } from '../../support/plain-data.js';
import { CannotPatch, fileText, type Splice, type Text } from '../text/text.js';
import { insertion, isBlock, removal, spanOf } from './collections.js';
import { partAt } from './data.js';
import type { ParsedYaml } from './parse.js';
import { scalarText, yamlValue } from './scalars.js';

/** Plain data that stands in a file, and the edits of that file which change it. */
export interface Tree {
  get(path: Path): unknown;
  /** Where the value stands, or else the nearest that holds it. */
  offset(path: Path): number;
  /** Makes the maps on the way that are missing. */
  set(path: Path, value: unknown): Splice;
  remove(path: Path): Splice;
  /** Gives a map's entry another key, where it stands. */
  rename?(path: Path, key: string): Splice;
}

/** Where a node stands: in which collection, at which index, and whether a `<<` brought it there. */
interface Place {
  /** As written, so perhaps an alias. */
  node: Node | null;
  pair?: Pair;
  holder: YAMLMap | YAMLSeq;
  index: number;
  merged: boolean;
}

/** One YAML document. A path follows aliases and merges, so an edit lands where the value is written. */
export class YamlTree implements Tree {
  private readonly indices = new Map<YAMLMap, Map<string | undefined, number>>();

  constructor(private readonly yaml: ParsedYaml) {}

  get(path: Path): unknown {
    return partAt(this.yaml.data, path);
  }

  offset(path: Path): number {
    const place = this.placeOf(path);
    if (place) return spanOf(this.yaml.source, place.pair ?? place.node).start;
    return path.length > 0 ? this.offset(path.slice(0, -1)) : this.yaml.root.range![0];
  }

  /** The scalar at a path as it is typed, whatever its type. */
  text(path: Path): Text {
    const node = this.nodeAt(path);
    const { source } = this.yaml;
    if (!isScalar(node)) return fileText('');
    return scalarText(source, node, spanOf(source, node), (value) => this.set(path, value));
  }

  set(path: Path, value: unknown): Splice {
    const place = this.placeOf(path);
    if (place && !place.merged) return this.replacement(place, value);
    if (path.length === 0) return { ...spanOf(this.yaml.source, this.yaml.root), text: yamlValue(value) };
    const [above, entry] = [path.slice(0, -1), { [path.at(-1)!]: value }];
    const map = this.nodeAt(above);
    if (!isMap(map)) return this.set(above, entry);
    return insertion(this.yaml.source, map, map.items.length - 1, entry);
  }

  /** Removes `count` items from the one at the path on. */
  remove(path: Path, count = 1): Splice {
    const place = this.placeOf(path);
    if (!place) throw new CannotPatch('it is not written out in the file');
    const { holder, index } = place;
    if (holder.items.length > count) return removal(this.yaml.source, holder, index, index + count - 1);
    if (place.merged) throw new CannotPatch('it is all that a merged map holds');
    return this.set(path.slice(0, -1), isSeq(holder) ? [] : {});
  }

  rename(path: Path, key: string): Splice {
    const written = this.placeOf(path)!.pair!.key as Scalar;
    return { ...spanOf(this.yaml.source, written), text: yamlValue(key, written.type) };
  }

  /** Adds items to a list, after the one at `index` or else at its end. Makes the list if it is missing. */
  insert(path: Path, items: unknown[], index?: number): Splice {
    const list = this.nodeAt(path);
    if (!isSeq(list)) return this.set(path, items);
    return insertion(this.yaml.source, list, index ?? list.items.length - 1, items);
  }

  private replacement({ node, pair }: Place, value: unknown): Splice {
    const { source } = this.yaml;
    const isJson = /^\s*\{/.test(source);
    const text = yamlValue(value, isJson ? 'QUOTE_DOUBLE' : isScalar(node) ? node.type : undefined);
    const span = spanOf(source, node ?? pair);
    if (node && !isBlock(node) && span.end > span.start) return { ...span, text };
    if (!pair) return { ...span, text: ` ${text}` };
    const anchor = node?.anchor ? ` &${node.anchor}` : '';
    const start = spanOf(source, pair.key).end;
    const colon = /^\s*:/.exec(source.slice(start))?.[0].length ?? 0;
    return { start, end: isBlock(node) ? span.end : start + colon, text: `:${anchor} ${text}` };
  }

  private nodeAt(path: Path): unknown {
    return path.length === 0 ? this.yaml.root : this.resolved(this.placeOf(path)?.node);
  }

  private placeOf(path: Path): Place | undefined {
    return path.length === 0 ? undefined : this.placeIn(this.nodeAt(path.slice(0, -1)), path.at(-1)!);
  }

  private placeIn(holder: unknown, key: string): Place | undefined {
    if (isSeq(holder)) {
      const node = holder.items[Number(key)] as Node | undefined;
      return node && { node, holder, index: Number(key), merged: false };
    }
    if (!isMap(holder)) return undefined;
    const index = this.indexIn(holder).get(key) ?? -1;
    const pair = holder.items[index];
    if (pair) return { node: pair.value as Node | null, pair, holder, index, merged: false };
    for (const merge of this.mergesIn(holder)) {
      for (const source of isSeq(merge) ? merge.items : [merge]) {
        const place = this.placeIn(this.resolved(source), key);
        if (place) return { ...place, merged: true };
      }
    }
    return undefined;
  }

  private indexIn(map: YAMLMap): Map<string | undefined, number> {
    if (!this.indices.has(map))
      this.indices.set(map, new Map(map.items.map((pair, at) => [keyOf(pair), at])));
    return this.indices.get(map)!;
  }

  private mergesIn(map: YAMLMap): unknown[] {
    if (!this.indexIn(map).has('<<')) return [];
    return map.items.filter((pair) => keyOf(pair) === '<<').map(({ value }) => this.resolved(value));
  }

  private resolved(node: unknown): unknown {
    return isAlias(node) ? this.yaml.anchors.get(node) : node;
  }
}

function keyOf({ key }: Pair): string | undefined {
  return isScalar(key) ? key.source : undefined;
}
