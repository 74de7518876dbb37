import type { Grant, HostReport, LeaseRequest } from '../study/fleet.js';
import { canonicalJson } from '../support/plain-data.js';

/** A host is dropped once it has missed this many reports. */
const MISSED_REPORTS = 3.5;
/** A grant that its host has not reported by now was never taken: its trial is gone. */
const UNTAKEN_GRANT_MS = 30_000;
/** Shorter than any timeout of a host's activities. */
const JUST_HEARD_MS = 10_000;

export interface PoolGrant extends Grant, Pick<LeaseRequest, 'holder' | 'alone'> {
  granted_at: number;
  /** Its host has reported it. */
  taken: boolean;
}

/** All that the pool of one kind of GPU knows. */
export interface Pool {
  hosts: (HostReport & { reported_at: number })[];
  /** Oldest first. `told` is the last reason for waiting that the holder was given. */
  waiting: (LeaseRequest & { told?: string })[];
  /** A lease on several hosts has one for each, all with its id. */
  grants: PoolGrant[];
}

/**
 * A host reports at least this often, and at once when something changes. A busy one can be quieter, as its trials
 * watch its heartbeats; and it is a busy pool that has no time for reports.
 */
export function reportIntervalMs({ leases }: Pick<HostReport, 'leases'>): number {
  return leases.length > 0 ? 120_000 : 30_000;
}

export function emptyPool(): Pool {
  return { hosts: [], waiting: [], grants: [] };
}

/** Takes in a host's report; one with no GPUs withdraws it. Returns the grants that the host held and holds no longer. */
export function recordReport(pool: Pool, report: HostReport, now: number): PoolGrant[] {
  if (report.gpus.length === 0) return dropHost(pool, report.host);
  const known = pool.hosts.findIndex(({ host }) => host === report.host);
  pool.hosts[known < 0 ? pool.hosts.length : known] = { ...report, reported_at: now };
  for (const grant of pool.grants)
    grant.taken ||= grant.host === report.host && report.leases.includes(grant.id);
  return revoke(pool, ({ id, host, taken }) => host === report.host && taken && !report.leases.includes(id));
}

/** Whether a report could change a ruling. Most only say that their host is still there. */
export function isNews(pool: Pool, report: HostReport): boolean {
  const known = pool.hosts.find(({ host }) => host === report.host);
  if (known?.machine !== report.machine || known.address !== report.address) return true;
  return canonicalJson(known.gpus) !== canonicalJson(report.gpus);
}

/** Drops a host on which an activity timed out, unless it has reported since, as after an outage or a restart. */
export function dropUnreachable(pool: Pool, name: string, now: number): PoolGrant[] {
  const isBack = pool.hosts.some(
    ({ host, reported_at }) => host === name && now - reported_at < JUST_HEARD_MS,
  );
  return isBack ? [] : dropHost(pool, name);
}

/** Forgets a host until its next report. Returns the grants that it had. */
function dropHost(pool: Pool, name: string): PoolGrant[] {
  pool.hosts = pool.hosts.filter(({ host }) => host !== name);
  return revoke(pool, ({ host }) => host === name);
}

/** Drops silent hosts and grants that nobody took. Returns the grants that ended so. */
export function expire(pool: Pool, now: number): PoolGrant[] {
  const silent = pool.hosts.filter(
    (host) => now - host.reported_at > MISSED_REPORTS * reportIntervalMs(host),
  );
  return [
    ...silent.flatMap(({ host }) => dropHost(pool, host)),
    ...revoke(pool, ({ taken, granted_at }) => !taken && now - granted_at > UNTAKEN_GRANT_MS),
  ];
}

/** Ends a lease, granted or still waiting. */
export function release(pool: Pool, id: string): void {
  pool.waiting = pool.waiting.filter((request) => request.id !== id);
  revoke(pool, (grant) => grant.id === id);
}

function revoke(pool: Pool, ended: (grant: PoolGrant) => boolean): PoolGrant[] {
  const revoked = pool.grants.filter(ended);
  if (revoked.length > 0) pool.grants = pool.grants.filter((grant) => !ended(grant));
  return revoked;
}
