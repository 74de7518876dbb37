import { adapterFor } from '../../engines/index.js';
import { ENGINE_KINDS, type EngineKind } from '../../spec/schema.js';
import { maxBy } from '../../support/numbers.js';
import { childrenOf, isMap, type Path } from '../../support/plain-data.js';
import type { Deployment, Reader, Table } from '../deployment.js';
import { mapFlags } from '../tables/flag-map.js';
import { mapVariables, pairVariables } from '../tables/variables.js';
import { CannotPatch } from '../text/text.js';
import type { YamlTree } from '../yaml/tree.js';
import { modelIn, otherKeys } from './services.js';

/** Flags under the name of their engine, beside an `env`. */
export const namedFlagMap: Reader = {
  kind: 'map of flags',
  accepts: (tree) => engineKey(tree) !== undefined,
  read([tree]) {
    const engine = engineKey(tree)!;
    const env = Array.isArray(tree.get(['env'])) ? pairVariables(tree, ['env']) : mapVariables(tree, ['env']);
    return [deploymentAt(tree, [engine], engine, env, otherKeys(tree, [], [engine, 'env'], 'the keys'))];
  },
};

const NO_VARIABLES: Table = {
  entries: [],
  add() {
    throw new CannotPatch("an engine's config file holds no variables");
  },
};

/** What an engine's `--config` reads: its flags and nothing else. */
export const engineConfig: Reader = {
  kind: 'engine config',
  accepts(tree, { engine }) {
    const entries = childrenOf(tree.get([]));
    if (!isMap(tree.get([])) || entries.some(([key]) => !/^-*[a-z][\w.-]*$/.test(key))) return false;
    const looksLikeFlags =
      entries.some(([key]) => /[_-]/.test(key)) && entries.every(([, value]) => !isMap(value));
    return engine !== undefined || looksLikeFlags || ENGINE_KINDS.some((kind) => knownFlags(tree, kind) > 0);
  },
  read([tree], options) {
    const engine = options.engine ?? maxBy(ENGINE_KINDS, (kind) => knownFlags(tree, kind))!;
    const notes = [
      'whatever the command line adds to this file, as it often does the model and the parallel sizes',
    ];
    return [deploymentAt(tree, [], engine, NO_VARIABLES, notes)];
  },
};

function engineKey(tree: YamlTree): EngineKind | undefined {
  return ENGINE_KINDS.find((kind) => isMap(tree.get([kind])));
}

/** How many keys are flags that the engine's adapter knows. */
function knownFlags(tree: YamlTree, engine: EngineKind): number {
  const adapter = adapterFor(engine);
  const known = Object.values(adapter.flags);
  return mapFlags(tree, [], adapter).entries.filter(({ name }) => known.includes(name)).length;
}

function deploymentAt(
  tree: YamlTree,
  map: Path,
  engine: EngineKind,
  env: Table,
  notCarried: string[],
): Deployment {
  const adapter = adapterFor(engine);
  const args = mapFlags(tree, map, adapter);
  return {
    name: engine,
    engine,
    model: modelIn(args) ?? null,
    groups: [{ name: 'server', replicas: 1, args, env, grant: null }],
    notCarried,
  };
}
