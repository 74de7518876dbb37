import { countOf } from '../../engines/flags.js';
import type { EngineKind } from '../../spec/schema.js';
import type { RoleName } from '../../study/config.js';
import { childrenOf, isMap, type Path } from '../../support/plain-data.js';
import type { Deployment, Entry, Group, Reader } from '../deployment.js';
import { CannotPatch, Unreadable } from '../text/text.js';
import { topologyFlags } from '../topology.js';
import { pathsIn, textOf } from '../yaml/data.js';
import type { YamlTree } from '../yaml/tree.js';
import { countAt, otherKeys } from './services.js';

const FRAMEWORKS: [RegExp, EngineKind][] = [
  [/vllm/, 'vllm'],
  [/sglang/, 'sglang'],
  [/trt/, 'trtllm'],
];
const POINT_KEYS = [
  'tp',
  'pp',
  'ep',
  'dp-attn',
  'pcp-size',
  'prefill',
  'decode',
  'conc-list',
  'conc-start',
  'conc-end',
];

/** Each point of each entry's search spaces is a variant. Entries for engines that redline lacks are passed over. */
export const inferencexMaster: Reader = {
  kind: 'InferenceX master config',
  accepts: (tree) =>
    childrenOf(tree.get([])).some(
      ([, entry]) => isMap(entry) && 'framework' in entry && 'scenarios' in entry,
    ),
  read: ([tree]) =>
    pathsIn(tree, []).flatMap((entry) => {
      const framework = textOf(tree.get([...entry, 'framework'])) ?? '';
      const engine = FRAMEWORKS.find(([pattern]) => pattern.test(framework))?.[1];
      const points = pathsIn(tree, [...entry, 'scenarios'])
        .flatMap((kind) => pathsIn(tree, kind))
        .flatMap((scenario) => pathsIn(tree, [...scenario, 'search-space']));
      return engine ? points.map((point, index) => deploymentOf(tree, engine, point, index)) : [];
    }),
};

function deploymentOf(tree: YamlTree, engine: EngineKind, point: Path, index: number): Deployment {
  const key = point[0]!;
  const pools = (['prefill', 'decode'] as const).filter(
    (pool) => isMap(tree.get([...point, pool])) && tree.get([...point, pool, 'num-worker']) !== 0,
  );
  const settings = pools.flatMap((pool) => pathsIn(tree, [...point, pool, 'additional-settings']));
  const named = settings.find((path) => textOf(tree.get(path))?.startsWith('CONFIG_FILE='));
  return {
    name: `${key}[${index}]`,
    keys: [key],
    engine,
    model: textOf(tree.get([key, 'model'])) ?? null,
    image: textOf(tree.get([key, 'image'])),
    // An aggregated point on several nodes is written as a prefill pool with no decode workers.
    groups:
      pools.length > 0
        ? pools.map((pool) => groupOf(tree, engine, [...point, pool], pools.length > 1 ? pool : 'server'))
        : [groupOf(tree, engine, point, 'server')],
    concurrencies: concurrenciesOf(tree, point),
    recipe: named && {
      path: textOf(tree.get(named))!.slice('CONFIG_FILE='.length),
      offset: tree.offset(named),
      handsDown: {
        KV_OFFLOADING: textOf(tree.get([...point, 'kv-offloading'])),
        PRECISION: textOf(tree.get([key, 'precision'])),
      },
    },
    notCarried: [
      'every flag but the parallel sizes: a master config leaves them to its scripts and recipes',
      ...otherKeys(tree, point, POINT_KEYS, "the point's"),
    ],
  };
}

function groupOf(tree: YamlTree, engine: EngineKind, pool: Path, role: RoleName): Group {
  const size = (key: string): number => countAt(tree, [...pool, key]) || 1;
  if (tree.get([...pool, 'tp']) === undefined) throw new Unreadable(tree.offset(pool), 'a point needs a tp');
  const topology = {
    tp: size('tp') * size('pcp-size'),
    pp: size('pp'),
    ep: size('ep'),
    'dp-attn': tree.get([...pool, 'dp-attn']) === true,
  };
  const refuse = (): never => {
    throw new CannotPatch(
      'a master config holds only the parallel sizes; patch the recipe or script that it runs',
    );
  };
  const entries = topologyFlags(engine, topology).map(({ name, value, term }): Entry => ({
    name,
    value,
    offset: tree.offset([...pool, term ?? 'tp']),
    replace: (next) => (term ? tree.set([...pool, term], next) : refuse()),
    remove: () => (term ? tree.set([...pool, term], term === 'dp-attn' ? false : 1) : refuse()),
  }));
  return {
    name: role,
    replicas: size('num-worker'),
    args: { entries, add: refuse },
    env: { entries: [], add: refuse },
    grant: { gpus: topology.tp * topology.pp, offset: tree.offset([...pool, 'tp']), key: 'tp' },
    sizing: { tree, values: ({ replicas }) => [[[...pool, 'num-worker'], replicas]] },
  };
}

/** A list, or a range that doubles. */
function concurrenciesOf(tree: YamlTree, point: Path): number[] {
  const listed = childrenOf(tree.get([...point, 'conc-list'])).flatMap(
    ([, item]) => countOf(item as number) ?? [],
  );
  const last = countAt(tree, [...point, 'conc-end']) ?? 0;
  for (let load = countAt(tree, [...point, 'conc-start']) || Infinity; load < last; load *= 2)
    listed.push(load);
  return last > 0 ? [...listed, last] : listed;
}
