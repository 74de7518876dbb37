import type { Args, EngineKind, FlagValue } from '../spec/schema.js';
import type { RoleName } from '../study/config.js';
import type { Path } from '../support/plain-data.js';
import type { Splice } from './text/text.js';
import type { Tree, YamlTree } from './yaml/tree.js';

// What every reader makes of its kind of file: the values, each with the edits of the text that change it.

/** A flag, under its canonical name, or a variable. */
export interface Entry {
  name: string;
  value: FlagValue;
  offset: number;
  replace(value: FlagValue): Splice;
  remove(): Splice;
}

/** Of two entries with one name, the later holds. */
export interface Table {
  entries: Entry[];
  add(name: string, value: FlagValue): Splice;
}

export const BLOCKS = ['frontend', 'benchmark'] as const;
export type BlockName = (typeof BLOCKS)[number];

/** Something with flags and variables: a group of engines, or a block that configures another program. */
export interface Part {
  name: RoleName | BlockName;
  args: Table;
  env: Table;
}

export interface Size {
  replicas: number;
  /** For each replica. */
  gpus: number;
}

export type Sizes = Partial<Record<RoleName, Size>>;

/** The GPUs that a file gives each replica, whatever the flags need. */
export interface Grant {
  gpus: number;
  offset: number;
  /** What the file calls it. */
  key: string;
}

/** Like engine processes, as one place in a file states them. */
export interface Group extends Part {
  name: RoleName;
  replicas: number;
  grant: Grant | null;
  /** It is the other nodes' command of the group before it: it takes the same flags, and is counted there. */
  isFollower?: boolean;
  /** The values that give the group its new size, as far as the file can say it. `values` are paths in `tree`. */
  sizing?: { tree: Tree; values(size: Size, all: Sizes): [Path, number | string][] };
}

/** One way to serve a model. A file may hold several: its variants. */
export interface Deployment {
  name: string;
  /** Other exact keys that select it. */
  keys?: string[];
  /** It runs only when asked for, as a Compose profile does. */
  optional?: boolean;
  engine: EngineKind;
  model: string | null;
  /** The words that start the engine, where they name a program by its path on this machine. */
  command?: string[];
  image?: string;
  groups: Group[];
  blocks?: Part[];
  /** The loads at which the file benchmarks it. */
  concurrencies?: number[];
  /** The recipe that a point of a master config names, and the variables that the master sets for it. */
  recipe?: { path: string; offset: number; handsDown: Record<string, string | undefined> };
  /** What the file says that has no place in a config, in words. */
  notCarried: string[];
}

export interface ReadOptions {
  /** The engine of a plain map of flags. */
  engine?: EngineKind;
  /** New values go to the base that variants share, not to each variant. */
  editsBase?: boolean;
}

/** One kind of YAML file. */
export interface Reader {
  kind: string;
  accepts(document: YamlTree, options: ReadOptions): boolean;
  read(documents: [YamlTree, ...YamlTree[]], options: ReadOptions): Deployment[];
}

export function partsOf({ groups, blocks = [] }: Deployment): Part[] {
  return [...groups, ...blocks];
}

export function valuesOf({ entries }: Table): Args {
  return Object.fromEntries(entries.map(({ name, value }) => [name, value]));
}
