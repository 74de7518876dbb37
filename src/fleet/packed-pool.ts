import type { Gpu } from '../study/fleet.js';
import type { Pool } from './pool.js';

type Host = Pool['hosts'][number];
type Layout = Omit<Gpu, 'id'>[];

/** A pool as it travels through Temporal, where it must fit in 2 MiB. Like hosts share one description. */
export interface PackedPool extends Omit<Pool, 'hosts'> {
  layouts: Layout[];
  hosts: (Omit<Host, 'gpus'> & { layout: number; ids: string[]; foreign: number[] })[];
}

export function packPool(pool: Pool): PackedPool {
  const numbers = new Map<string, number>();
  const hosts = pool.hosts.map(({ gpus, ...host }) => {
    const key = JSON.stringify(gpus, ['index', 'kind', 'memory_mib', 'island']);
    const layout = numbers.get(key) ?? numbers.size;
    numbers.set(key, layout);
    const foreign = gpus.filter((gpu) => gpu.foreign).map(({ index }) => index);
    return { ...host, layout, ids: gpus.map(({ id }) => id), foreign };
  });
  return { ...pool, hosts, layouts: [...numbers.keys()].map((key) => JSON.parse(key) as Layout) };
}

export function unpackPool({ layouts, ...pool }: PackedPool): Pool {
  const hosts = pool.hosts.map(({ layout, ids, foreign, ...host }) => ({
    ...host,
    gpus: layouts[layout]!.map((gpu, at) => ({ ...gpu, id: ids[at]!, foreign: foreign.includes(gpu.index) })),
  }));
  return { ...pool, hosts };
}
