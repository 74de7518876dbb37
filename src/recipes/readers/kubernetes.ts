import type { Path } from '../../support/plain-data.js';
import type { Reader, Size } from '../deployment.js';
import { containerLaunches } from '../launch.js';
import { listWords } from '../shell/words.js';
import { pairVariables } from '../tables/variables.js';
import { kubernetesReferences } from '../text/references.js';
import type { Text } from '../text/text.js';
import { pathsIn, textOf } from '../yaml/data.js';
import type { YamlTree } from '../yaml/tree.js';
import { countAt, deploymentsOf, otherKeys, type Service } from './services.js';

const GPU_RESOURCE = /^(nvidia|amd)\.com\/gpu$/;
const CONTAINER_KEYS = ['name', 'command', 'args', 'env', 'resources'];

/** The pods of one replica: the one whose command starts the engine, and those of its other nodes. */
interface Pods {
  leader: Path;
  workers?: { spec: Path; count: number };
}

export const kubernetes: Reader = {
  kind: 'Kubernetes',
  accepts: (tree) => tree.get(['apiVersion']) !== undefined && tree.get(['kind']) !== undefined,
  read(documents) {
    const objects = documents.flatMap((tree) =>
      (tree.get(['kind']) === 'List' ? pathsIn(tree, ['items']) : [[]]).map((path) => ({ tree, path })),
    );
    return deploymentsOf(objects.flatMap(({ tree, path }) => servicesOf(tree, path)));
  },
};

function servicesOf(tree: YamlTree, object: Path): Service[] {
  const pods = podsOf(tree, object);
  const replicas = [...object, 'spec', 'replicas'];
  const specs =
    pods.workers && pods.workers.spec !== pods.leader ? [pods.leader, pods.workers.spec] : [pods.leader];
  const containers = specs.flatMap((spec) =>
    pathsIn(tree, [...spec, 'containers']).map((container) => ({ spec, container })),
  );
  return containers.flatMap(({ spec, container }) => {
    const known = new Map<string, string>();
    const fill = (text: Text): Text => kubernetesReferences(text, known);
    const env = pairVariables(tree, [...container, 'env'], fill, known);
    const words = ['command', 'args'].flatMap((key) => listWords(tree, [...container, key], fill));
    const image = textOf(tree.get([...container, 'image']));
    const startsItself = tree.get([...container, 'command']) === undefined;
    const shares = gpuShares(tree, container, pods);
    return containerLaunches(words, env, startsItself ? image : undefined).map((launch): Service => ({
      name: textOf(tree.get([...object, 'metadata', 'name'])) ?? 'pod',
      launch,
      follows: pods.workers && spec !== pods.leader,
      env,
      image,
      replicas: countAt(tree, replicas) ?? 1,
      grant: shares[0]
        ? {
            gpus: shares.reduce((gpus, share) => gpus + share.gpus * share.pods, 0),
            offset: tree.offset(shares[0].paths[0]!),
            key: shares[0].paths[0]!.at(-1)! + (pods.workers ? ' times size' : ''),
          }
        : null,
      sizing: { tree, values: (size) => [[replicas, size.replicas], ...resized(tree, shares, size)] },
      notCarried: otherKeys(tree, container, CONTAINER_KEYS, "the pod's settings, and the container's"),
    }));
  });
}

function podsOf(tree: YamlTree, object: Path): Pods {
  const spec = [...object, 'spec'];
  const kind = tree.get([...object, 'kind']);
  if (kind !== 'LeaderWorkerSet') return { leader: kind === 'Pod' ? spec : [...spec, 'template', 'spec'] };
  const group = [...spec, 'leaderWorkerTemplate'];
  const [leader, worker] = [
    [...group, 'leaderTemplate', 'spec'],
    [...group, 'workerTemplate', 'spec'],
  ];
  const count = (countAt(tree, [...group, 'size']) ?? 1) - 1;
  return { leader: tree.get(leader) ? leader : worker, workers: { spec: worker, count } };
}

/** A container's GPUs, where they are written, and in how many pods of a replica it runs. */
interface Share {
  paths: Path[];
  gpus: number;
  pods: number;
}

function gpuShares(tree: YamlTree, container: Path, { workers }: Pods): Share[] {
  const shareOf = (owner: Path, pods: number): Share[] => {
    const paths = ['limits', 'requests']
      .flatMap((key) => pathsIn(tree, [...owner, 'resources', key]))
      .filter((path) => GPU_RESOURCE.test(path.at(-1)!));
    return paths[0] ? [{ paths, gpus: countAt(tree, paths[0]) ?? 0, pods }] : [];
  };
  const lenders = workers ? pathsIn(tree, [...workers.spec, 'containers']) : [];
  return [...shareOf(container, 1), ...lenders.flatMap((lender) => shareOf(lender, workers!.count))];
}

/** Spreads the GPUs evenly over the same pods. Several pods already fill their nodes, so they only shrink. */
function resized(tree: YamlTree, shares: Share[], { gpus }: Size): [Path, number | string][] {
  const pods = shares.reduce((count, share) => count + share.pods, 0);
  const each = gpus / pods;
  if (!Number.isInteger(each) || (pods > 1 && each > shares[0]!.gpus)) return [];
  return shares.flatMap(({ paths }) =>
    paths.map((path): [Path, number | string] => [
      path,
      typeof tree.get(path) === 'string' ? String(each) : each,
    ]),
  );
}
