import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { matrixFile, readMatrixData } from '../../src/cli/matrix-file.js';
import { matrixDifferences } from '../../src/matrix/matrix.js';
import { scratchFile } from '../support/files.js';

const SPEC = `name: week
model: { id: org/model }
engine:
  kind: vllm
  args: { tp: 4, max-num-seqs: 64 }
  env: { A: 1, B: 2 }
trace:
  windows:
    - { name: 0321, path: mon.jsonl, start: 10h, duration: 10m }
    - { path: tue.jsonl, start: 10h, duration: 10m }
slo: { tpot_ms: 40 }
candidates:
  - name: 1.10
  - name: wide
    engine:
      args: { tensor-parallel-size: 8, max-num-seqs: null }
      env: { B: null, C: 0755 }
`;

async function load(text, ...set) {
  const path = scratchFile('week.yaml', text);
  return { ...matrixFile('compare', await readMatrixData(path, set)), folder: dirname(path) };
}

test('a candidate goes over the shared engine, and names, values and paths are read as in a study', async () => {
  const { matrix, folder } = await load(SPEC);
  expect(matrix.columns).toEqual(['0321', 'tue.jsonl at 10h']);
  expect(matrix.parts[0].row).toBe('1.10');
  const { spec } = matrix.parts.at(-1);
  expect([spec.engine.args, spec.engine.env]).toEqual([{ 'tensor-parallel-size': 8 }, { A: 1, C: '0755' }]);
  expect(spec.trace).toMatchObject({
    path: join(folder, 'tue.jsonl'),
    windows: [{ start: 36_000, duration: 600 }],
  });
});

test.each([
  [
    'C: 0755',
    'HF_TOKEN: abc123',
    /^\S+:17: candidates\.1\.engine\.env\.HF_TOKEN: looks like a secret[^\n]*$/,
  ],
  ['tue.jsonl, start: 10h', 'tue.jsonl, start: soon', /^\S+:10: trace\.windows\.1\.start: [^\n]*$/],
  ['name: wide', "name: '1.10'", /:14: candidates\.1: "1.10" is the name of an earlier one/],
  ['name: wide', 'name: wide\n    best_of: chat', /candidates\.1\.best_of: brings the study's own/],
  [
    'name: wide',
    'name: wide\n    args: {}',
    /candidates\.1\.args: unknown key; the keys here are name, model/,
  ],
  ['slo: { tpot_ms: 40 }', 'slo:', /^\S+:11: slo: a search needs a limit[^\n]*$/],
  ['name: 1.10', '{ name: s, engine: { kind: sim } }', /simulated and real/],
])('%j written as %j is refused, once and with its line', async (from, to, message) => {
  await expect(load(SPEC.replace(from, to))).rejects.toThrow(message);
});

test('differences name the candidate, unless all have them', async () => {
  const [{ matrix: before }, { matrix: moved }] = [await load(SPEC), await load(SPEC)];
  const { matrix: after } = await load(SPEC, 'slo.tpot_ms=30', 'candidates.1.engine.env.C=x');
  expect(matrixDifferences(before, moved)).toEqual([]);
  expect(matrixDifferences(before, after)).toEqual([
    'slo.tpot_ms: 40 -> 30',
    'wide: engine.env.C: "0755" -> "x"',
  ]);
});
