import type { Grant } from '../study/fleet.js';
import type { Endpoint, Node } from './adapter.js';

const MAX_HOSTS_OF_PROCESS = 256;

/** In a launch on several hosts: one process, or one host's share of a process that spans them. */
export interface Seat {
  /** Its place in `processesOf(config)`. */
  process: number;
  /** Among the process's shares. Only rank 0 takes requests. */
  rank: number;
  host: string;
  /** Where other hosts reach that host. */
  address: string;
  gpus: number[];
  endpoint: Endpoint;
  /** Where the other shares meet rank 0. */
  meeting_port: number;
}

/** What one host runs of a lease. A process with no GPUs, such as the router, is on the first host. */
export function seatsOn(host: string, grants: Grant[]): Pick<Seat, 'process' | 'rank' | 'host' | 'gpus'>[] {
  const own = grants.find((grant) => grant.host === host)!;
  return own.placements.flatMap(({ gpus }, process) => {
    const sharing = grants.filter(({ placements }) => placements[process]!.gpus.length > 0);
    const rank = (sharing.length > 0 ? sharing : grants.slice(0, 1)).indexOf(own);
    return rank < 0 ? [] : { process, rank, host, gpus };
  });
}

/** The one that takes the requests comes last. */
export function inLaunchOrder(seats: Seat[]): Seat[] {
  return [...seats].sort((a, b) => a.process - b.process || b.rank - a.rank);
}

export function nodeOf({ process, rank, address }: Seat, seats: Seat[]): Node {
  const shares = seats.filter((seat) => seat.process === process);
  const first = shares.find((seat) => seat.rank === 0)!;
  const head = { address: first.address, port: first.meeting_port, sidePort: first.endpoint.side_port };
  return { address, rank, count: shares.length, head };
}

/** The numbers of hosts that would get equal shares of so many GPUs, ascending. */
export function equalShares(gpus: number): number[] {
  const counts = Array.from({ length: Math.min(gpus, MAX_HOSTS_OF_PROCESS) }, (_, at) => at + 1);
  return counts.filter((count) => gpus % count === 0);
}
