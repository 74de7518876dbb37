import type { Gpu, Grant, Granted, HostReport, LeaseRequest } from '../study/fleet.js';
import { maxBy, minBy, sum } from '../support/numbers.js';
import { place } from './place.js';
import type { Pool } from './pool.js';
import { spread, whyNotSpread } from './spread.js';

export type Ruling = { id: string } & (Granted | { reason: string });

const OURS = 'other trials are using them';
const THEIRS = 'someone else is using them';

/** A machine as the rulings so far have left it. Several workers may serve one machine. */
interface Machine {
  leasedGpus: Set<string>;
  /** Takes nothing more: its trial runs alone, or an older request is waiting for it to empty. */
  closed: boolean;
}

interface Site {
  host: HostReport;
  machine: Machine;
}

/** Why a request waits, and the hosts that will fit it once our own trials end. */
interface Outlook {
  reason: string;
  hopeful: Site[];
}

/**
 * Rules on every waiting request, oldest first. Small requests are packed onto the fullest host that fits.
 * A request that has to wait closes the host nearest to fitting it, so that younger ones cannot starve it.
 */
export function schedule(pool: Pick<Pool, 'hosts' | 'grants' | 'waiting'>): Ruling[] {
  const sites = survey(pool);
  // Rulings only take GPUs away, so what did not fit once will not fit later in the queue.
  const unmet = new Map<string, Outlook>();
  const largest = maxBy(sites, ({ host }) => host.gpus.length)?.host.gpus.length ?? Infinity;
  return pool.waiting.map((request) => {
    const { id, needs, alone } = request;
    const maySpread = needs.every(({ host_counts }) => host_counts);
    if (maySpread && sum(needs.map(({ gpus }) => gpus)) > largest) return ruleOnSeveral(request, sites);
    const shape = JSON.stringify([needs, alone]);
    const site = unmet.has(shape) ? undefined : fullestFitting(request, sites);
    const placements = site && place(needs, site.host, freeGpus(site));
    if (site && placements) {
      occupy(site, placements, alone);
      return { id, grant: { id, host: site.host.host, placements } };
    }
    const outlook = unmet.get(shape) ?? outlookOf(request, sites);
    unmet.set(shape, outlook);
    closeNearest(outlook.hopeful);
    return { id, reason: outlook.reason };
  });
}

/** Whether a request that joined the queue now would be granted at once. */
export function hasRoom(pool: Pool, wanted: Pick<LeaseRequest, 'needs' | 'alone'>): boolean {
  const waiting = [...pool.waiting, { ...wanted, id: '', holder: '' }];
  return 'grant' in schedule({ ...pool, waiting }).at(-1)!;
}

/**
 * A request that no host can hold is laid out as if the hosts were idle, so that other trials never decide its
 * shape. It gets those hosts once all are idle, and closes them until then. As it holds none, it cannot deadlock.
 */
function ruleOnSeveral(request: LeaseRequest, sites: Site[]): Ruling {
  const { id, alone } = request;
  const burden = ({ machine }: Site): number => machine.leasedGpus.size + (machine.closed ? 0.5 : 0);
  const candidates = sites
    .filter(({ host }) => host.address !== undefined)
    .map((site) => ({ ...site, free: freeOnceIdle(site) }))
    .sort((a, b) => b.free.length - a.free.length || burden(a) - burden(b));
  const grants = spread(request, candidates);
  if (!grants) {
    const hosts = sites.map(({ host }) => host);
    return { id, reason: whyNotSpread(request, hosts) ?? THEIRS };
  }
  const chosen = grants.map((grant) => sites.find(({ host }) => host.host === grant.host)!);
  if (chosen.some((site) => burden(site) > 0)) {
    for (const { machine } of chosen) machine.closed = true;
    return { id, reason: OURS };
  }
  chosen.forEach((site, at) => occupy(site, grants[at]!.placements, alone));
  return { id, grant: grants[0]!, peers: grants.slice(1) };
}

function fullestFitting(request: LeaseRequest, sites: Site[]): Site | undefined {
  const fitting = sites.filter(
    (site) => isOpenTo(site.machine, request) && place(request.needs, site.host, freeGpus(site)),
  );
  return minBy(fitting, (site) => freeGpus(site).length);
}

function survey({ hosts, grants }: Pick<Pool, 'hosts' | 'grants'>): Site[] {
  const machines = new Map<string, Machine>();
  const sites = new Map<string, Site>();
  for (const host of hosts) {
    const machine = machines.get(host.machine) ?? { leasedGpus: new Set<string>(), closed: false };
    machines.set(host.machine, machine);
    sites.set(host.host, { host, machine });
  }
  for (const grant of grants) {
    const site = sites.get(grant.host);
    if (site) occupy(site, grant.placements, grant.alone);
  }
  return [...sites.values()];
}

function occupy({ host, machine }: Site, placements: Grant['placements'], alone: boolean): void {
  const indices = placements.flatMap(({ gpus }) => gpus);
  for (const gpu of host.gpus) if (indices.includes(gpu.index)) machine.leasedGpus.add(gpu.id);
  machine.closed ||= alone;
}

function isOpenTo(machine: Machine, request: LeaseRequest): boolean {
  return !machine.closed && !(request.alone && machine.leasedGpus.size > 0);
}

function freeGpus({ host, machine }: Site): Gpu[] {
  return host.gpus.filter((gpu) => !gpu.foreign && !machine.leasedGpus.has(gpu.id));
}

function freeOnceIdle({ host, machine }: Site): Gpu[] {
  return host.gpus.filter((gpu) => !gpu.foreign || machine.leasedGpus.has(gpu.id));
}

function outlookOf(request: LeaseRequest, sites: Site[]): Outlook {
  const wanted = sum(request.needs.map(({ gpus }) => gpus));
  const largest = maxBy(sites, ({ host }) => host.gpus.length)?.host.gpus.length;
  if (largest === undefined) return { reason: 'no host is connected', hopeful: [] };
  if (largest < wanted) return { reason: `no host has that many: the largest has ${largest}`, hopeful: [] };
  const hopeful = sites.filter((site) => place(request.needs, site.host, freeOnceIdle(site)));
  return { reason: hopeful.length > 0 ? OURS : THEIRS, hopeful };
}

function closeNearest(hopeful: Site[]): void {
  const open = hopeful.filter(({ machine }) => !machine.closed);
  const nearest = minBy(open, ({ machine }) => machine.leasedGpus.size);
  if (nearest) nearest.machine.closed = true;
}
