import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { schedule } from '../../src/fleet/schedule.js';

function host(name, count, { machine = name, foreign = [], advertised = true } = {}) {
  const gpu = (_, index) => ({
    index,
    id: `${machine}-${index}`,
    island: 0,
    foreign: foreign.includes(index),
  });
  const address = advertised ? '127.0.0.2' : undefined;
  return { host: name, machine, address, gpus: Array.from({ length: count }, gpu), leases: [] };
}

const need = (gpus, host_counts = [1]) => ({ role: 'server', gpus, host_counts });
const request = (id, needs, alone = false) => ({ id, holder: id, needs, alone });
const grantsOf = ({ grant, peers = [] }) => (grant ? [grant, ...peers] : []);

function ruling(hosts, needs) {
  const [only] = schedule({ hosts, waiting: [request('r', needs)], grants: [] });
  const inWords = ({ host, placements }) => `${host}:${placements.map(({ gpus }) => gpus).join('|')}`;
  return only.reason ?? grantsOf(only).map(inWords).join(' ');
}

const pair = [host('a', 4), host('b', 4)];

test.each([
  ['what fits one host stays on it', pair, [need(2), need(2, [1, 2])], 'a:0,1|2,3'],
  ['processes stay whole', pair, [need(2), need(4, [1, 2, 4]), need(0)], 'a:|0,1,2,3| b:0,1||'],
  ['a large one is cut into equal shares', pair, [need(6, [1, 2, 3, 6])], 'a:0,1,2 b:0,1,2'],
  ['unless it cannot be', pair, [need(8)], /cannot spread a server/],
  ['a request must allow it', pair, [{ role: 'server', gpus: 8 }], /the largest has 4$/],
  [
    'and so must a host',
    [pair[0], host('b', 4, { advertised: false })],
    [need(4), need(4)],
    /--advertise \(1\)/,
  ],
  ['a GPU counts once', [pair[0], host('b', 4, { machine: 'a' })], [need(4), need(4)], /cannot hold it/],
  ["another's GPU is left", [pair[0], host('b', 4, { foreign: [0] })], [need(4), need(4)], /someone else/],
])('%s', (_, hosts, needs, expected) => {
  expect(ruling(hosts, needs)).toEqual(
    typeof expected === 'string' ? expected : expect.stringMatching(expected),
  );
});

test('under endless younger requests, each is granted whole, in the end, and no GPU twice', () => {
  const hosts = ['a', 'b', 'c'].map((name) => host(name, 4));
  const wishes = fc.array(fc.tuple(fc.integer({ min: 1, max: 6 }), fc.boolean()), {
    minLength: 1,
    maxLength: 8,
  });
  const holds = (first, picks) => {
    const asked = (id, [count, alone]) => request(id, Array(count).fill(need(2)), alone);
    const pool = { hosts, grants: [], waiting: first.map((wish, at) => asked(`old-${at}`, wish)) };
    for (let round = 0; round < 60; round++) {
      pool.waiting.push(asked(`young-${round}`, [1, round % 3 === 0]));
      for (const [at, ruled] of schedule(pool).entries()) {
        const { needs, alone } = pool.waiting[at];
        const grants = grantsOf(ruled);
        const gpus = grants.flatMap(({ placements }) => placements.flatMap(({ gpus }) => gpus));
        expect([0, 2 * needs.length]).toContain(gpus.length);
        pool.grants.push(...grants.map((grant) => ({ ...grant, alone })));
      }
      pool.waiting = pool.waiting.filter(({ id }) => !pool.grants.some((grant) => grant.id === id));
      const used = pool.grants.flatMap(({ host, placements }) =>
        placements.flatMap(({ gpus }) => gpus.map((gpu) => host + gpu)),
      );
      expect(new Set(used).size).toBe(used.length);
      const ended = pool.grants[picks[round % picks.length] % Math.min(2, pool.grants.length)].id;
      pool.grants = pool.grants.filter(({ id }) => id !== ended);
      if (round % 4 === 0) pool.grants = pool.grants.filter(({ id }) => id !== pool.grants[0].id);
    }
    expect(pool.waiting.filter(({ id }) => id.startsWith('old'))).toEqual([]);
  };
  fc.assert(fc.property(wishes, fc.array(fc.nat(), { minLength: 1 }), holds), { seed: 1, numRuns: 25 });
});
