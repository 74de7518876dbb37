import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { baselineOf } from '../../src/engines/config.js';
import { rolesOf } from '../../src/study/config.js';
import { frontierOf } from '../../src/sweep/answer.js';
import { parseSweep } from '../../src/sweep/spec.js';

const sweep = (matrix, rest = {}) =>
  parseSweep({
    name: 'grid',
    model: { id: 'org/model' },
    engine: { kind: 'vllm', args: { tp: 1 } },
    trace: { path: '/trace.jsonl' },
    loads: { concurrency: [64, 4] },
    matrix,
    ...rest,
  });
const AXES = {
  variants: [{ name: 'a' }, { name: 'b', loads: { sampling_u: [0.5] } }],
  zip: { 'tensor-parallel-size': [2, 4], 'env.X': ['y'] },
  product: { 'max-num-seqs': [8, 16] },
};

test('variants, zipped lists and products multiply, lightest load first', () => {
  const { parts } = sweep(AXES);
  expect(parts).toHaveLength(8);
  expect(parts[3].row).toBe('a/tensor-parallel-size=4,env.X=y,max-num-seqs=16');
  expect(parts[3].spec.engine.args).toEqual({ 'tensor-parallel-size': 4, 'max-num-seqs': 16 });
  expect([parts[3], parts[4]].map(({ columns }) => columns.map(({ name }) => name))).toEqual([
    ['concurrency 4', 'concurrency 64'],
    ['sampling_u 0.5'],
  ]);
});

test('a key selects its recipe or its variant', () => {
  expect(
    sweep({ ...AXES, select: ['b', 'a/tensor-parallel-size=2,env.X=y,max-num-seqs=8'] }).parts,
  ).toHaveLength(5);
});

test("an edit reaches every role, over a role's own value, and passes by recipes without the role", () => {
  const roles = { prefill: { env: { A: 'own' } }, decode: {} };
  const variants = [{ name: 'one' }, { name: 'split', engine: { roles } }];
  const { parts } = sweep({ variants, edit: { 'decode.env.A': 'd', 'env.A': 'all' } });
  const values = parts.map(({ spec }) =>
    rolesOf(baselineOf(spec)).map(({ name, env }) => `${name}=${env.A}`),
  );
  expect(values).toEqual([['server=all'], ['prefill=all', 'decode=d', 'router=all']]);
});

const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

test.each([
  [{ ...AXES, select: ['a/tensor'] }, 'no recipe has the key "a/tensor"'],
  [{ zip: { a: [1, 2], b: [1, 2, 3] } }, 'matrix.zip.a: has 2 values where the longest list has 3'],
  [{ product: { a: [1, 1] } }, '"a=1" is the name of an earlier one'],
  [
    { zip: { tp: [1, 2] }, product: { 'tensor-parallel-size': [4] } },
    'matrix.product.tensor-parallel-size: sets the same as matrix.zip.tp',
  ],
  [{ product: { a: upTo(20), b: upTo(20) } }, 'has 400 recipes and 800 points'],
  [{ product: Object.fromEntries([...'abcdefgh'].map((name) => [name, upTo(100)])) }, 'and 4096 is the most'],
  [{ product: { 'env.HF_TOKEN': ['abc123'] } }, 'matrix.product.env.HF_TOKEN: looks like a secret'],
  [{ edit: { 'decode.env.A': 1 } }, 'no recipe has this role'],
  [{ recipes: ['/a.yaml'] }, 'only `redline sweep` reads recipe files'],
])('matrix %# is refused', (matrix, message) => expect(() => sweep(matrix)).toThrow(message));

test('the frontier holds the points that none beats, and no load that was not held', () => {
  const point = fc.tuple(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 9 }), fc.boolean());
  const property = fc.property(fc.array(point), (points) => {
    const cells = points.map(([perGpu, perUser, held], index) => ({
      row: 'a',
      column: `${index}`,
      state: held ? 'measured' : 'infeasible',
      figures: { tokens_per_s_per_gpu: perGpu, tokens_per_s_per_user: perUser },
    }));
    const held = points.filter((one) => one[2]);
    const unbeaten = held.filter(([g, u]) => !held.some(([g2, u2]) => g2 >= g && u2 >= u && g2 + u2 > g + u));
    const { frontier } = frontierOf({ cells, earlier: null });
    expect(frontier.map((one) => `${one.tokens_per_s_per_gpu} ${one.tokens_per_s_per_user}`)).toEqual(
      [...new Set(unbeaten.map(([g, u]) => `${g} ${u}`))].sort(),
    );
  });
  fc.assert(property, { seed: 1 });
});
