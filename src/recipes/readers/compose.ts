import { childrenOf, isMap, type Path } from '../../support/plain-data.js';
import type { Grant, Reader } from '../deployment.js';
import { containerLaunches } from '../launch.js';
import { splitWords } from '../shell/script.js';
import { listWords, type Word } from '../shell/words.js';
import { composeVariables } from '../tables/variables.js';
import { composeReferences } from '../text/references.js';
import { pathsIn, textOf } from '../yaml/data.js';
import type { YamlTree } from '../yaml/tree.js';
import { countAt, deploymentsOf, otherKeys, type Service } from './services.js';

const SERVICE_KEYS = ['entrypoint', 'command', 'environment', 'deploy', 'gpus', 'profiles'];

export const compose: Reader = {
  kind: 'Compose',
  accepts: (tree) => isMap(tree.get(['services'])),
  read: ([tree]) =>
    deploymentsOf(pathsIn(tree, ['services']).flatMap((service) => servicesOf(tree, service))),
};

function servicesOf(tree: YamlTree, service: Path): Service[] {
  const env = composeVariables(tree, [...service, 'environment'], composeReferences);
  const words = ['entrypoint', 'command'].flatMap((key) => wordsAt(tree, [...service, key]));
  const image = filled(tree, [...service, 'image']);
  const startsItself = tree.get([...service, 'entrypoint']) === undefined;
  const replicas = [...service, 'deploy', 'replicas'];
  return containerLaunches(words, env, startsItself ? image : undefined).map((launch) => {
    const { grant, count } = reservation(tree, service);
    return {
      name: service.at(-1)!,
      launch,
      env,
      image,
      profiles: childrenOf(tree.get([...service, 'profiles'])).flatMap(
        ([, profile]) => textOf(profile) ?? [],
      ),
      replicas: countAt(tree, replicas, filled(tree, replicas)) ?? 1,
      grant,
      sizing: {
        tree,
        values: (size) => [
          [replicas, size.replicas],
          ...(count ? [[count, size.gpus] as [Path, number]] : []),
        ],
      },
      notCarried: otherKeys(tree, service, SERVICE_KEYS, "the service's"),
    };
  });
}

function wordsAt(tree: YamlTree, path: Path): Word[] {
  if (Array.isArray(tree.get(path))) return listWords(tree, path, composeReferences);
  return splitWords(composeReferences(tree.text(path)));
}

function filled(tree: YamlTree, path: Path): string | undefined {
  return textOf(tree.get(path)) && composeReferences(tree.text(path)).value;
}

/** With neither a count nor ids, a service gets all that its host has. */
function reservation(tree: YamlTree, service: Path): { grant: Grant | null; count?: Path } {
  const devices = [
    ...pathsIn(tree, [...service, 'deploy', 'resources', 'reservations', 'devices']),
    ...pathsIn(tree, [...service, 'gpus']),
  ];
  for (const device of devices) {
    const [ids, count] = [
      [...device, 'device_ids'],
      [...device, 'count'],
    ];
    const listed = pathsIn(tree, ids).flatMap((id) => filled(tree, id)?.split(',') ?? []).length;
    if (listed > 0) return { grant: { gpus: listed, offset: tree.offset(ids), key: 'device_ids' } };
    const counted = filled(tree, count) ?? '';
    if (/^\d+$/.test(counted))
      return { grant: { gpus: Number(counted), offset: tree.offset(count), key: 'count' }, count };
  }
  return { grant: null };
}
