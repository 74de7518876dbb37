import type { Gpu, Grant, HostReport, LeaseRequest, Need } from '../study/fleet.js';
import { maxBy } from '../support/numbers.js';
import { place } from './place.js';

/**
 * Lays a request out over several hosts: the largest process first, each on the first hosts that have room.
 * Only a process that is larger than every host is cut into shares. Null if they do not all fit.
 */
export function spread(
  { id, needs }: LeaseRequest,
  candidates: { host: HostReport; free: Gpu[] }[],
): Grant[] | null {
  const largest = largestOf(candidates.map(({ host }) => host));
  const grants = new Map<string, Grant>();
  // Two workers of one machine may offer the same GPU.
  const taken = new Set<string>();
  const bySize = [...needs.entries()].sort(([, a], [, b]) => b.gpus - a.gpus);
  for (const [at, need] of bySize.filter(([, { gpus }]) => gpus > 0)) {
    let sharesLeft = hostCount(need, largest);
    if (sharesLeft === undefined) return null;
    const share = { role: need.role, gpus: need.gpus / sharesLeft };
    for (const { host, free } of candidates) {
      const left = free.filter((gpu) => !taken.has(host.machine + gpu.id));
      const [placement] = place([share], host, left) ?? [];
      if (!placement) continue;
      for (const gpu of left) if (placement.gpus.includes(gpu.index)) taken.add(host.machine + gpu.id);
      const grant = grants.get(host.host) ?? emptyGrant(id, host, needs);
      grant.placements[at] = placement;
      grants.set(host.host, grant);
      if (--sharesLeft === 0) break;
    }
    if (sharesLeft > 0) return null;
  }
  return [...grants.values()];
}

/** Why these hosts could not hold the request between them, even if nobody used them. */
export function whyNotSpread(request: LeaseRequest, hosts: HostReport[]): string | null {
  const reachable = hosts.filter(({ address }) => address !== undefined);
  const unused = reachable.map((host) => ({ host, free: host.gpus }));
  if (spread(request, unused)) return null;
  const largest = largestOf(hosts);
  const uncut = request.needs.find((need) => hostCount(need, largest) === undefined);
  const cause = uncut
    ? `this engine cannot spread a ${uncut.role} with these flags over hosts`
    : `the hosts that were started with --advertise (${reachable.length}) cannot hold it between them`;
  return `no host has that many: the largest has ${largest}, and ${cause}`;
}

function hostCount({ gpus, host_counts }: Need, hostSize: number): number | undefined {
  return host_counts?.find((count) => gpus / count <= hostSize);
}

function largestOf(hosts: HostReport[]): number {
  return maxBy(hosts, ({ gpus }) => gpus.length)?.gpus.length ?? 0;
}

function emptyGrant(id: string, { host }: HostReport, needs: Need[]): Grant {
  return { id, host, placements: needs.map(({ role }) => ({ role, gpus: [] })) };
}
