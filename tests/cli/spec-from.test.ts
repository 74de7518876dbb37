import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { loadSpec } from '../../src/cli/spec-file.js';
import { baselineOf } from '../../src/engines/config.js';
import { workersOf } from '../../src/study/config.js';
import { example } from '../recipes/helpers.js';
import { scratchFolder } from '../support/files.js';

/** A spec with these lines under `engine`, beside a folder that holds the deployment file. */
async function load(deployment, lines, set = []) {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'deploy'));
  writeFileSync(join(folder, 'deploy/file'), deployment);
  const rest = `name: a\ntrace: { path: ${resolve('examples/demo-trace.jsonl')} }\nslo: { tpot_ms: 40 }\n`;
  writeFileSync(join(folder, 'spec.yaml'), `engine:\n${lines.replace(/^/gm, '  ')}\n${rest}`);
  return { folder, ...(await loadSpec(join(folder, 'spec.yaml'), { set })) };
}

test("the spec's own keys and overrides go over the file's", async () => {
  const command =
    'A=1 B=2 vllm serve org/m -tp 4 --max-num-seqs 8 --seed 1 --enforce-eager --chat-template ./t.jinja --port 80';
  const { spec, folder } = await load(
    command,
    'from: deploy/file\nargs: { tp: 2, seed: null }\nenv: { A: null }',
    ['engine.args.enforce_eager=null', 'engine.env.C=3'],
  );
  expect(spec.model.id).toBe('org/m');
  expect(spec.engine).toMatchObject({ kind: 'vllm' });
  expect(spec.engine.args).toEqual({
    tp: 2,
    'max-num-seqs': 8,
    'chat-template': join(folder, 'deploy/t.jinja'),
  });
  expect(spec.engine.env).toEqual({ B: '2', C: 3 });
});

test('a flag for all roles wins over the roles of the file', async () => {
  const set = ['engine.args.tp=2', 'engine.roles.decode.args.max_running_requests=4'];
  const { spec } = await load(example('srt-slurm.yaml'), 'from: deploy/file#split_wide_1', set);
  expect(
    workersOf(baselineOf(spec)).map(({ name, replicas, args }) => [
      name,
      replicas,
      args['tp-size'],
      args['max-running-requests'],
    ]),
  ).toEqual([
    ['prefill', 2, 2, undefined],
    ['decode', 6, 2, 4],
  ]);
});

test('a variable that the file leaves open must be set in the spec', async () => {
  await expect(load('vllm serve m -tp $N', 'from: deploy/file')).rejects.toThrow(
    /spec.yaml:2: engine.from: .*set engine.args.tensor-parallel-size/,
  );
  expect((await load('vllm serve m -tp $N', 'from: deploy/file\nargs: { tp: 2 }')).spec.engine.args).toEqual({
    tp: 2,
  });
});

test.each([
  ['from: missing.yaml', /spec.yaml:2: engine.from: .*missing.yaml: no such file/],
  ['from: deploy/file\nkind: sglang', /runs vllm, but engine.kind is sglang/],
  ['from: [a]', /expected the path of a deployment file/],
])('%j is refused', (lines, message) => expect(load('vllm serve m', lines)).rejects.toThrow(message));
