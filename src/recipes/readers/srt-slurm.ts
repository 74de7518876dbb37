import { countOf } from '../../engines/flags.js';
import { adapterFor } from '../../engines/index.js';
import type { EngineKind } from '../../spec/schema.js';
import { sum } from '../../support/numbers.js';
import { isMap, type Path } from '../../support/plain-data.js';
import { BLOCKS, type Deployment, type Group, type Reader, type Size, type Sizes } from '../deployment.js';
import { mapFlags } from '../tables/flag-map.js';
import { mapVariables } from '../tables/variables.js';
import { Unreadable } from '../text/text.js';
import { textOf } from '../yaml/data.js';
import type { Tree } from '../yaml/tree.js';
import { countAt, otherKeys } from './services.js';
import { jobsOf, type Job } from './srt-variants.js';

const BACKENDS: EngineKind[] = ['sglang', 'vllm', 'trtllm'];
const DEFAULT_GPUS_PER_NODE = 4;

/** Each role, with its names under `resources` and under `backend`. */
const POOLS = [
  { role: 'server', short: 'agg', long: 'aggregated' },
  { role: 'prefill', short: 'prefill', long: 'prefill' },
  { role: 'decode', short: 'decode', long: 'decode' },
] as const;

type Pool = (typeof POOLS)[number];

export const srtSlurm: Reader = {
  kind: 'srt-slurm',
  accepts: (tree) =>
    [[], ['base']].some(
      (top) =>
        ['resources', 'backend'].some((key) => isMap(tree.get([...top, key]))) &&
        isMap(tree.get([...top, 'model'])),
    ),
  read: ([file], options) => jobsOf(file, options).map(deploymentOf),
};

function deploymentOf({ name, keys, tree }: Job): Deployment {
  const type = tree.get(['backend', 'type']) ?? 'sglang';
  const engine = BACKENDS.find((kind) => kind === type);
  if (!engine)
    throw new Unreadable(
      tree.offset(['backend', 'type']),
      `backend.type must be one of ${BACKENDS.join(', ')}`,
    );
  const pools = POOLS.filter((pool) => resource(tree, `${pool.short}_workers`));
  if (pools.length === 0 || (pools.length > 1 && pools[0]!.role === 'server')) {
    throw new Unreadable(
      tree.offset(['resources']),
      `${name}: resources needs agg_workers, or else prefill_workers and decode_workers`,
    );
  }
  const backendKeys = ['type', `${engine}_config`, ...pools.map(({ long }) => `${long}_environment`)];
  return {
    name,
    keys,
    engine,
    model: textOf(tree.get(['model', 'path']))?.replace(/^hf:/, '') ?? null,
    image: textOf(tree.get(['model', 'container'])),
    groups: pools.map((pool) => groupOf(tree, engine, pool)),
    blocks: BLOCKS.filter((block) => isMap(tree.get([block]))).map((block) => ({
      name: block,
      args: mapFlags(tree, [block, 'args']),
      env: mapVariables(tree, [block, 'env']),
    })),
    concurrencies: concurrenciesOf(tree),
    notCarried: [
      'model.container and model.precision; model.path may be an alias that only the cluster knows',
      ...otherKeys(tree, [], ['name', 'model', 'resources', 'backend', 'sweep'], 'the blocks'),
      ...otherKeys(tree, ['backend'], backendKeys, "the backend's"),
    ],
  };
}

function groupOf(tree: Tree, engine: EngineKind, pool: Pool): Group {
  const stated = `gpus_per_${pool.short}`;
  const key = resource(tree, stated) === undefined ? `${pool.short}_nodes` : stated;
  return {
    name: pool.role,
    replicas: resource(tree, `${pool.short}_workers`)!,
    args: mapFlags(tree, ['backend', `${engine}_config`, pool.long], adapterFor(engine)),
    env: mapVariables(tree, ['backend', `${pool.long}_environment`]),
    grant: { gpus: gpusPerWorker(tree, pool), offset: tree.offset(['resources', key]), key },
    sizing: { tree, values: (size, sizes) => resized(tree, pool, size, sizes) },
  };
}

function resource(tree: Tree, key: string): number | undefined {
  return countAt(tree, ['resources', key]);
}

function gpusPerNode(tree: Tree): number {
  return resource(tree, 'gpus_per_node') || DEFAULT_GPUS_PER_NODE;
}

/** `decode_nodes: 0` puts the decode workers on the prefill nodes. */
function sharesNodes(tree: Tree): boolean {
  return resource(tree, 'decode_nodes') === 0 && !!resource(tree, 'prefill_workers');
}

function gpusPerWorker(tree: Tree, { short }: Pool): number {
  const stated = resource(tree, `gpus_per_${short}`);
  if (stated !== undefined) return stated;
  if (short === 'decode' && sharesNodes(tree)) return gpusPerWorker(tree, POOLS[1]);
  const nodes = resource(tree, `${short}_nodes`);
  if (nodes === undefined)
    throw new Unreadable(tree.offset(['resources']), `resources needs ${short}_nodes or gpus_per_${short}`);
  return Math.floor((nodes * gpusPerNode(tree)) / resource(tree, `${short}_workers`)!);
}

function resized(tree: Tree, { short }: Pool, size: Size, sizes: Sizes): [Path, number][] {
  const perNode = gpusPerNode(tree);
  // A worker that fits a node is never split over two.
  const nodesFor = ({ replicas, gpus }: Size): number =>
    gpus >= perNode ? replicas * Math.ceil(gpus / perNode) : replicas / Math.floor(perNode / gpus);
  const isShared = sharesNodes(tree);
  const nodes = Math.ceil(isShared ? sum(Object.values(sizes).map(nodesFor)) : nodesFor(size));
  const values: Record<string, number> = {
    [`${isShared ? 'prefill' : short}_nodes`]: nodes,
    [`${short}_workers`]: size.replicas,
  };
  if (isShared) {
    for (const [role, { gpus }] of Object.entries(sizes)) values[`gpus_per_${role}`] = gpus;
  } else if (
    resource(tree, `gpus_per_${short}`) !== undefined ||
    nodes * perNode !== size.replicas * size.gpus
  ) {
    values[`gpus_per_${short}`] = size.gpus;
  }
  return Object.entries(values).map(([key, value]) => [['resources', key], value]);
}

/** A list, text such as `32x64`, or the `CONC` that a custom benchmark reads. */
function concurrenciesOf(tree: Tree): number[] {
  const written = tree.get(['benchmark', 'concurrencies']) ?? tree.get(['benchmark', 'env', 'CONC']);
  const items = Array.isArray(written) ? written.map(String) : (textOf(written)?.split(/[x, ]+/) ?? []);
  return items.flatMap((item) => countOf(item) ?? []);
}
