import { countOf, wordOf } from '../../engines/flags.js';
import type { RoleName } from '../../study/config.js';
import type { Path } from '../../support/plain-data.js';
import { valuesOf, type Deployment, type Grant, type Group, type Table } from '../deployment.js';
import { MODEL_FLAGS } from '../flags.js';
import type { Launch } from '../launch.js';
import { unknownsIn } from '../text/references.js';
import { CannotPatch, Unreadable } from '../text/text.js';
import type { Tree } from '../yaml/tree.js';

// What the files that hold commands have in common: from their launches to deployments.

/** A launch, with what the file says around it. */
export interface Service extends Pick<Group, 'replicas' | 'grant' | 'sizing'> {
  name: string;
  launch: Launch;
  /** The container's variables, under the command's own. */
  env?: Table;
  image?: string;
  /** The Compose profiles that start it. */
  profiles?: string[];
  /** Whether it runs other nodes of the service before it, where the file's structure says. */
  follows?: boolean;
  notCarried?: string[];
}

/** A service, and those that run the same engine's other nodes. */
type Cluster = [leader: Service, ...followers: Service[]];

/** Prefill and decode services that have each other are one deployment; any other service is its own. */
export function deploymentsOf(services: Service[]): Deployment[] {
  const clusters = clustersOf(services);
  const sides = clusters.filter(([leader]) => roleOf(leader) !== 'server');
  const paired = isPaired(sides) ? sides : [];
  const singles = clusters
    .filter((cluster) => !paired.includes(cluster))
    .map((cluster) => deploymentOf(cluster));
  return paired.length > 0 ? [...singles, deploymentOf(paired.flat())] : singles;
}

/** The services as the groups of one deployment. */
export function deploymentOf(services: Service[]): Deployment {
  const clusters = clustersOf(services);
  const [{ launch, image, profiles = [] }] = services as Cluster;
  return {
    name: [...new Set(clusters.map(([{ name }]) => name))].join('+'),
    keys: profiles,
    optional: profiles.length > 0,
    engine: launch.engine,
    model: modelIn(launch.args) ?? launch.args.positionals[0] ?? null,
    image,
    groups: clusters.flatMap(([leader, ...followers]) => {
      const role = isPaired(clusters) ? roleOf(leader) : 'server';
      const others = followers.map((follower) => ({ ...groupOf(follower, role), isFollower: true }));
      return [overNodes(groupOf(leader, role), leader), ...others];
    }),
    notCarried: services.flatMap(leftOut),
  };
}

function clustersOf(services: Service[]): Cluster[] {
  const clusters: Cluster[] = [];
  for (const service of services) {
    const flags = valuesOf(service.launch.args);
    const follows = service.follows ?? (countOf(flags['node-rank']) !== null || flags.headless === true);
    if (follows && clusters.length > 0) clusters.at(-1)!.push(service);
    else clusters.push([service]);
  }
  return clusters;
}

function isPaired(clusters: Cluster[]): boolean {
  return ['prefill', 'decode'].every((role) => clusters.some(([leader]) => roleOf(leader) === role));
}

/** Under `nnodes`, a file's replicas and GPUs are those of single nodes, unless it groups them itself. */
function overNodes(group: Group, { follows }: Service): Group {
  const nodes = follows === undefined ? (countOf(valuesOf(group.args).nnodes) ?? 1) : 1;
  if (nodes === 1) return group;
  const grant = group.grant && {
    ...group.grant,
    gpus: group.grant.gpus * nodes,
    key: `${group.grant.key} times nnodes`,
  };
  return { ...group, replicas: Math.ceil(group.replicas / nodes), grant, sizing: undefined };
}

export function modelIn({ entries }: Table): string | undefined {
  const entry = entries.findLast(({ name }) => MODEL_FLAGS.includes(name));
  return entry && wordOf(entry.value);
}

function roleOf({ name, launch }: Service): RoleName {
  const flag = (wanted: RegExp): string =>
    wordOf(launch.args.entries.findLast((entry) => wanted.test(entry.name))?.value ?? '');
  const hints = [flag(/^disaggregation-mode$/), flag(/^kv-transfer-config$/), name];
  for (const hint of hints) {
    if (/(^|[^a-z])(prefill(er)?|kv_producer)([^a-z]|$)/.test(hint)) return 'prefill';
    if (/(^|[^a-z])(decoder?|kv_consumer)([^a-z]|$)/.test(hint)) return 'decode';
  }
  return 'server';
}

function groupOf({ launch, env: container, replicas, grant, sizing }: Service, role: RoleName): Group {
  const env: Table = {
    entries: [...(container?.entries ?? []), ...launch.env],
    add(name, value) {
      const splice = container?.add(name, value) ?? launch.assign?.(name, value as string);
      if (!splice) throw new CannotPatch('the file has no place for variables');
      return splice;
    },
  };
  const visible = visibleGpus(env);
  const group = { name: role, replicas, args: launch.args, env };
  return visible && visible.gpus <= (grant?.gpus ?? Infinity)
    ? { ...group, grant: visible }
    : { ...group, grant, sizing };
}

function visibleGpus({ entries }: Table): Grant | null {
  const entry = entries.findLast(({ name }) => name === 'CUDA_VISIBLE_DEVICES');
  if (typeof entry?.value !== 'string' || unknownsIn(entry.value).length > 0) return null;
  return {
    gpus: entry.value.split(',').filter((id) => id.trim()).length,
    offset: entry.offset,
    key: entry.name,
  };
}

function leftOut({ launch, notCarried = [] }: Service): string[] {
  const strays = launch.args.positionals.slice(modelIn(launch.args) === undefined ? 1 : 0);
  const names = strays.flatMap(unknownsIn).map((name) => `$${name}`);
  const others = [...new Set(launch.others)].filter(
    (program) => /^[\w./-]+$/.test(program) && program !== 'set',
  );
  return [
    ...notCarried,
    ...(strays.length > 0
      ? [
          `${strays.length} of the command's words, which belong to no flag${names.length > 0 ? ` (${names.join(', ')})` : ''}`,
        ]
      : []),
    ...(others.length > 0 ? [`the other commands of the script (${others.join(', ')})`] : []),
  ];
}

/** A whole number that a file may leave out, and that may be zero. */
export function countAt(tree: Tree, path: Path, value = tree.get(path)): number | undefined {
  if (value === undefined || value === null) return undefined;
  const count = value === 0 || value === '0' ? 0 : countOf(value as string);
  if (count === null) throw new Unreadable(tree.offset(path), `${path.at(-1)} must be a whole number`);
  return count;
}

/** Names those of a map's keys that are not among the known ones. */
export function otherKeys(tree: Tree, path: Path, known: string[], whose: string): string[] {
  const others = Object.keys(tree.get(path) ?? {}).filter((key) => !known.includes(key));
  return others.length > 0 ? [`${whose} ${others.join(', ')}`] : [];
}
