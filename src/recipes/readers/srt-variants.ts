import { childrenOf, isMap, type Path } from '../../support/plain-data.js';
import type { ReadOptions } from '../deployment.js';
import { Unreadable, type Splice } from '../text/text.js';
import { partAt, textOf } from '../yaml/data.js';
import type { Tree, YamlTree } from '../yaml/tree.js';

const MAX_VARIANTS = 256;

/** One job of an srt-slurm file, as a tree of its own. */
export interface Job {
  name: string;
  keys: string[];
  tree: Tree;
}

/** A file is one job, a `base` under overrides, or a template that a `sweep` fills in. */
export function jobsOf(file: YamlTree, options: ReadOptions): Job[] {
  const jobs = isMap(file.get(['base'])) ? overrides(file, options) : sweepPoints(file);
  refuseIfTooMany(jobs.length);
  return jobs;
}

function refuseIfTooMany(count: number): void {
  if (count > MAX_VARIANTS)
    throw new Unreadable(0, `expands to more than ${MAX_VARIANTS} variants; split it`);
}

function overrides(file: YamlTree, { editsBase = false }: ReadOptions): Job[] {
  const baseName = textOf(file.get(['base', 'name'])) ?? 'base';
  const layers = childrenOf(file.get([])).flatMap(([key, value]): Layer[] => {
    if (key.startsWith('override_')) return [{ key }];
    if (!key.startsWith('zip_override_')) return [];
    const length = zipLength(file, key, value);
    return Array.from({ length }, (_, index) => ({ key, zip: { index, length } }));
  });
  refuseIfTooMany(layers.length);
  return (layers.length > 0 ? layers : [{ key: 'base' }]).map((layer) => {
    const { key, zip } = layer;
    const tree = new Overridden(file, layer, editsBase);
    const ownName = textOf(tree.get(['name']));
    const suffix = key.replace(/^(zip_)?override|^base$/, '') + (zip ? `_${zip.index}` : '');
    const name = ownName !== undefined && ownName !== baseName ? ownName : baseName + suffix;
    return { name, keys: zip ? [key, `${key}[${zip.index}]`] : [key], tree };
  });
}

function zipLength(file: YamlTree, key: string, layer: unknown): number {
  const lengths = (value: unknown): number[] =>
    Array.isArray(value) ? [value.length] : childrenOf(value).flatMap(([, child]) => lengths(child));
  const distinct = [...new Set(lengths(layer))];
  const [length = 1, other] = distinct.filter((one) => one !== 1);
  if (distinct.length === 0 || length === 0 || other !== undefined) {
    throw new Unreadable(
      file.offset([key]),
      `${key} needs lists of one length, or of one item; it has ${distinct.join(', ') || 'none'}`,
    );
  }
  refuseIfTooMany(length);
  return length;
}

interface Layer {
  key: string;
  zip?: { index: number; length: number };
}

/** The base as one override leaves it: maps merge, anything else replaces, and `null` deletes. */
class Overridden implements Tree {
  private readonly own: unknown;
  private readonly data: unknown;

  constructor(
    private readonly file: YamlTree,
    private readonly layer: Layer,
    private readonly editsBase: boolean,
  ) {
    this.own = layer.zip ? position(file.get([layer.key]), layer.zip.index) : file.get([layer.key]);
    this.data = merged(file.get(['base']), this.own ?? {});
  }

  get(path: Path): unknown {
    return partAt(this.data, path);
  }

  offset(path: Path): number {
    return this.file.offset([this.overrides(path) ? this.layer.key : 'base', ...path]);
  }

  set(path: Path, value: unknown): Splice {
    if (this.editsBase && !this.overrides(path)) return this.file.set(['base', ...path], value);
    const { key, zip } = this.layer;
    const written = this.file.get([key, ...path]);
    if (!zip) return this.file.set([key, ...path], value);
    if (Array.isArray(written) && written.length === zip.length) {
      return this.file.set([key, ...path, String(zip.index)], value);
    }
    // The other positions keep the value that they have now.
    const shared = (written === undefined ? this.file.get(['base', ...path]) : position(written, 0)) ?? null;
    return this.file.set(
      [key, ...path],
      Array.from({ length: zip.length }, () => shared).with(zip.index, value as object),
    );
  }

  remove(path: Path): Splice {
    const { key, zip } = this.layer;
    if (!this.overrides(path))
      return this.editsBase ? this.file.remove(['base', ...path]) : this.set(path, null);
    return zip && !this.editsBase ? this.set(path, null) : this.file.remove([key, ...path]);
  }

  private overrides(path: Path): boolean {
    return partAt(this.own, path) !== undefined;
  }
}

function position(value: unknown, index: number): unknown {
  if (Array.isArray(value)) return value[value.length === 1 ? 0 : index];
  return isMap(value) ? mapValues(value, (child) => position(child, index)) : value;
}

function merged(base: unknown, override: unknown): unknown {
  if (!isMap(override)) return override;
  const below = isMap(base) ? base : {};
  const all = { ...below, ...mapValues(override, (child, key) => merged(below[key], child)) };
  return Object.fromEntries(Object.entries(all).filter(([key]) => override[key] !== null));
}

function sweepPoints(file: YamlTree): Job[] {
  const name = textOf(file.get(['name'])) ?? 'recipe';
  let points: [string, unknown][][] = [[]];
  for (const [parameter, listed] of childrenOf(file.get(['sweep']))) {
    const values: unknown[] = Array.isArray(listed) ? listed : [listed];
    if (values.length === 0)
      throw new Unreadable(file.offset(['sweep', parameter]), `${parameter} has no values`);
    refuseIfTooMany(points.length * values.length);
    points = points.flatMap((point) =>
      values.map((value): [string, unknown][] => [...point, [parameter, value]]),
    );
  }
  return points.map((point) => {
    if (point.length === 0) return { name, keys: [], tree: file };
    const data = filled(file.get([]), new Map(point));
    const tree: Tree = {
      get: (path) => partAt(data, path),
      offset: (path) => file.offset(path),
      set: (path, value) => file.set(path, value),
      remove: (path) => file.remove(path),
    };
    return {
      name: [name, ...point.map(([parameter, value]) => parameter + String(value))].join('_'),
      keys: [name],
      tree,
    };
  });
}

/** A placeholder that is all of a value takes its parameter's type. */
function filled(value: unknown, point: Map<string, unknown>): unknown {
  if (Array.isArray(value)) return value.map((item) => filled(item, point));
  if (isMap(value)) return mapValues(value, (child) => filled(child, point));
  if (typeof value !== 'string') return value;
  const sole = /^\{(\w+)\}$/.exec(value)?.[1] ?? '';
  if (point.has(sole)) return point.get(sole);
  return value.replace(/\{(\w+)\}/g, (placeholder, name: string) => textOf(point.get(name)) ?? placeholder);
}

function mapValues(
  map: Record<string, unknown>,
  change: (value: unknown, key: string) => unknown,
): Record<string, unknown> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));
}
