import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { packPool, unpackPool } from '../../src/fleet/packed-pool.js';
import { dropUnreachable, emptyPool, isNews, recordReport } from '../../src/fleet/pool.js';
import { hasRoom } from '../../src/fleet/schedule.js';

const gpu = (index, foreign = false) => ({
  index,
  id: `GPU-${index}`,
  kind: 'H100',
  memory_mib: 80,
  island: 0,
  foreign,
});
const report = { host: 'a', machine: 'a', gpus: [gpu(0), gpu(1)], leases: [] };

function poolReportedAt(now) {
  const pool = emptyPool();
  recordReport(pool, report, now);
  return pool;
}

test('packing a pool loses nothing', () => {
  const gpus = fc.uniqueArray(
    fc.record({
      index: fc.nat(3),
      id: fc.string(),
      kind: fc.constantFrom('H100', 'cpu'),
      memory_mib: fc.constantFrom(null, 80),
      island: fc.nat(1),
      foreign: fc.boolean(),
    }),
    { selector: ({ index }) => index },
  );
  const host = fc.record({
    host: fc.string(),
    machine: fc.string(),
    gpus,
    leases: fc.array(fc.string()),
    reported_at: fc.nat(),
  });
  fc.assert(
    fc.property(fc.array(host), (hosts) => {
      const pool = { ...emptyPool(), hosts };
      expect(unpackPool(JSON.parse(JSON.stringify(packPool(pool))))).toEqual(pool);
    }),
    { seed: 1 },
  );
});

test('a report is news only if its GPUs have changed', () => {
  const pool = unpackPool(packPool(poolReportedAt(0)));
  expect(isNews(pool, { ...report, leases: ['held'] })).toBe(false);
  expect(isNews(pool, { ...report, gpus: [gpu(0), gpu(1, true)] })).toBe(true);
  expect(isNews(pool, { ...report, gpus: [] })).toBe(true);
  expect(isNews(pool, { ...report, host: 'b' })).toBe(true);
});

test.each([
  [1000, 1],
  [15_000, 0],
])('a timeout %i ms after its last report leaves %i hosts', (now, hosts) => {
  const pool = poolReportedAt(0);
  dropUnreachable(pool, 'a', now);
  expect(pool.hosts).toHaveLength(hosts);
});

test('there is room only for what the queue leaves', () => {
  const pool = poolReportedAt(0);
  const wanting = (gpus) => ({ needs: [{ role: 'server', gpus }], alone: false });
  pool.waiting.push({ id: 'first', holder: 'first', ...wanting(1) });
  expect([hasRoom(pool, wanting(1)), hasRoom(pool, wanting(2))]).toEqual([true, false]);
});
