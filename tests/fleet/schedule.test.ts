import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { chooseHost } from '../../src/fleet/choose-host.js';
import { emptyPool, expire, recordReport } from '../../src/fleet/pool.js';
import { schedule } from '../../src/fleet/schedule.js';

function host(name, count, { machine = name, island = () => 0, foreign = [], kind = 'H100' } = {}) {
  const gpu = (_, index) => ({
    index,
    id: `${machine}-${index}`,
    kind,
    island: island(index),
    foreign: foreign.includes(index),
  });
  return { host: name, machine, gpus: Array.from({ length: count }, gpu), leases: [] };
}

const request = (id, gpus, alone = false) => ({ id, holder: id, needs: [{ role: 'server', gpus }], alone });
const held = (name, gpus, alone = false) => ({
  id: 'held',
  host: name,
  placements: [{ role: 'server', gpus }],
  alone,
});

function rulings(hosts, waiting, grants = []) {
  return schedule({ hosts, waiting, grants }).map(
    ({ grant, reason }) => reason ?? `${grant.host}:${grant.placements.flatMap(({ gpus }) => gpus)}`,
  );
}

describe('scheduling', () => {
  test('four TP2 trials fill one host, on connected pairs, and leave the other whole', () => {
    const island = (index) => index % 4;
    const waiting = [...['1', '2', '3', '4'].map((id) => request(id, 2)), request('5', 8)];
    expect(rulings([host('a', 8, { island }), host('b', 8)], waiting)).toEqual([
      ...['a:0,4', 'a:1,5', 'a:2,6', 'a:3,7'],
      'b:0,1,2,3,4,5,6,7',
    ]);
  });

  test('younger small trials do not starve a whole-host trial, but may use another host', () => {
    const waiting = [request('big', 8), request('small', 2)];
    const busy = 'other trials are using them';
    expect(rulings([host('a', 8)], waiting, [held('a', [0, 1])])).toEqual([busy, busy]);
    expect(rulings([host('a', 8), host('b', 4)], waiting, [held('a', [0, 1])])).toEqual([busy, 'b:0,1']);
  });

  test('a request that nothing can serve says why, and holds nobody up', () => {
    const waiting = [request('huge', 16), request('whole', 8), request('small', 1)];
    expect(rulings([host('a', 8, { foreign: [0] })], waiting)).toEqual([
      'no host has that many: the largest has 8',
      'someone else is using them',
      'a:1',
    ]);
    expect(rulings([], [request('any', 1)])).toEqual(['no host is connected']);
  });

  test('no GPU is granted twice, none that is foreign, and a trial that runs alone has its machine', () => {
    const hosts = fc.array(
      fc.tuple(fc.integer({ min: 1, max: 8 }), fc.nat(2), fc.array(fc.nat(7), { maxLength: 2 })),
    );
    const requests = fc.array(fc.tuple(fc.integer({ min: 1, max: 8 }), fc.boolean()));
    const holds = (shapes, wishes) => {
      const fleet = shapes.map(([count, machine, foreign], i) =>
        host(`h${i}`, count, { machine: `m${machine}`, foreign, island: (index) => index >> 2 }),
      );
      const waiting = wishes.map(([gpus, alone], i) => request(`${i}`, gpus, alone));
      const granted = schedule({ hosts: fleet, waiting, grants: [] }).flatMap(({ grant }, i) => {
        const on = fleet.find((candidate) => candidate.host === grant?.host);
        return on
          ? [
              {
                ...waiting[i],
                machine: on.machine,
                gpus: grant.placements[0].gpus.map((index) => on.gpus[index]),
              },
            ]
          : [];
      });
      const gpus = granted.flatMap((grant) => grant.gpus);
      expect(new Set(gpus.map(({ id }) => id)).size).toBe(gpus.length);
      expect(gpus.filter(({ foreign }) => foreign)).toEqual([]);
      for (const grant of granted) {
        expect(grant.gpus).toHaveLength(grant.needs[0].gpus);
        if (grant.alone) expect(granted.filter(({ machine }) => machine === grant.machine)).toHaveLength(1);
      }
    };
    fc.assert(fc.property(hosts, requests, holds), { seed: 1 });
  });
});

describe('a grant ends', () => {
  function poolWithGrant() {
    const pool = emptyPool();
    recordReport(pool, host('a', 8), 0);
    pool.grants.push({ ...held('a', [0]), granted_at: 0, taken: false });
    return pool;
  }

  test('when its host reports it no longer, but not before the host has taken it', () => {
    const pool = poolWithGrant();
    expect(recordReport(pool, host('a', 8), 1)).toEqual([]);
    expect(recordReport(pool, { ...host('a', 8), leases: ['held'] }, 2)).toEqual([]);
    expect(expire(pool, 60_000)).toEqual([]);
    expect(recordReport(pool, host('a', 8), 60_001)).toMatchObject([{ id: 'held' }]);
  });

  test('when nobody takes it', () => {
    const pool = poolWithGrant();
    expect(expire(pool, 60_000)).toMatchObject([{ id: 'held' }]);
    expect(pool.hosts).toHaveLength(1);
  });

  test('when its host falls silent', () => {
    const pool = poolWithGrant();
    recordReport(pool, { ...host('a', 8), leases: ['held'] }, 0);
    expect(expire(pool, 500_000)).toMatchObject([{ id: 'held' }]);
    expect(pool.hosts).toEqual([]);
  });
});

describe('choosing the GPU kind', () => {
  const pools = [
    [host('laptop', 1, { kind: 'cpu' })],
    [host('virtual', 64, { kind: 'sim' })],
    [host('small', 2, { kind: 'NVIDIA H200' }), host('large', 8, { kind: 'NVIDIA H200' })],
    [host('other', 8, { kind: 'NVIDIA H20' })],
  ];

  test.each([
    ['vllm', undefined, 'large'],
    ['vllm', 'h20', 'other'],
    ['llama.cpp', 'cpu', 'laptop'],
    ['vllm', 'A100', undefined],
    ['sim', undefined, 'virtual'],
  ])('%s with gpu_kind %s resolves on %s', (kind, gpu_kind, expected) => {
    expect(chooseHost({ engine: { kind }, hardware: { gpu_kind } }, pools)?.host).toBe(expected);
  });
});
