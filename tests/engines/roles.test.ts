import { expect, test } from '@jest/globals';
import { launchPlans } from '../../src/engines/command.js';
import { baselineOf, gpuNeeds, illegalReasons } from '../../src/engines/config.js';
import { defaultSpaceOf } from '../../src/engines/roles.js';
import { flagFileProblems } from '../../src/host/engine/flag-files.js';
import { parseSpec } from '../../src/spec/parse.js';
import { withKnobs } from '../../src/study/config.js';
import { isPlainSim, permitOf, permitsConfig } from '../../src/study/permit.js';
import { scratchFile } from '../support/files.js';
import { setting, specFor, TRAFFIC } from './fixtures.js';

const SPLIT = { prefill: {}, decode: {} };

function problemsOf(engine, rest = {}) {
  try {
    parseSpec({
      name: 'n',
      model: { id: 'm' },
      engine: { kind: 'vllm', ...engine },
      trace: { path: '/t' },
      slo: { tpot_ms: 9 },
      ...rest,
    });
    return [];
  } catch (error) {
    return error.problems.map(({ key, message }) => `${key}: ${message}`);
  }
}

test('roles go over the shared settings, and the router takes neither flags nor GPUs', () => {
  const spec = specFor('vllm', {
    args: { tp: 2, 'enforce-eager': true },
    env: { A: 1, CUDA_VISIBLE_DEVICES: '0,1' },
    roles: { decode: { replicas: 2, args: { tp: 1, 'enforce-eager': null }, env: { A: 2 } }, prefill: {} },
  });
  const config = baselineOf(spec);
  expect(gpuNeeds('vllm', config, setting()).map(({ role, gpus }) => `${role} ${gpus}`)).toEqual([
    'prefill 2',
    'decode 1',
    'decode 1',
    'router 0',
  ]);
  const plans = launchPlans(spec, config);
  expect(plans.map(({ argv, env }) => [argv.includes('--enforce-eager'), env.A])).toEqual([
    [true, 1],
    [false, 2],
    [false, 2],
    [false, 1],
  ]);
  expect(JSON.stringify(plans)).not.toContain('CUDA_VISIBLE_DEVICES');
  expect(illegalReasons('vllm', withKnobs(config, { 'args.port': 9000 }), setting())).toEqual([
    expect.stringMatching(/several processes/),
  ]);
});

test("a split's default space has each role's knobs and the ratio, and its approval covers them", () => {
  const spec = specFor('vllm', { roles: SPLIT });
  const baseline = baselineOf(spec);
  const space = defaultSpaceOf('vllm', baseline, setting(), TRAFFIC);
  expect(space).toMatchObject({
    'prefill.replicas': [1, 2, 3, 4, 5, 6, 7],
    'decode.args.tensor-parallel-size': [1, 2, 4],
  });
  const permits = (changes) => permitsConfig(permitOf(spec), 'vllm', withKnobs(baseline, changes));
  expect(
    permits(Object.fromEntries(Object.entries(space).map(([knob, values]) => [knob, values.at(-1)]))),
  ).toBe(true);
  expect([permits({ 'router.args.max-num-seqs': 1 }), permits({ 'decode.env.A': 1 })]).toEqual([
    false,
    false,
  ]);
});

test.each([
  [{ roles: SPLIT }, true],
  [{ roles: { ...SPLIT, router: { command: ['mine', '{port}'] } } }, false],
  [{ roles: { ...SPLIT, router: { args: { decode: 'http://elsewhere' } } } }, false],
  [{ image: 'mine' }, false],
  [{ counters: [{ name: 'n', file: '/f' }] }, false],
])('sim with %j goes without approval: %s', (engine, isPlain) => {
  const spec = specFor('sim', engine);
  expect(isPlainSim(spec, [baselineOf(spec)])).toBe(isPlain);
});

test.each([
  [{ roles: { prefill: {} } }, /engine.roles: needs both/],
  [{ kind: 'llama.cpp', roles: SPLIT }, /cannot split/],
  [{ kind: 'llama.cpp', roles: { server: { replicas: 2 } } }, /router.command: is required/],
  [{ roles: { router: { command: ['mine'] } } }, /put \{port\}/],
  [
    { roles: { ...SPLIT, decode: { env: { HF_TOKEN: 'abcdefgh' } } } },
    /roles.decode.env.HF_TOKEN: looks like a secret/,
  ],
  [{ command: ['vllm', 'serve', '-tp', '4'] }, /command.3: sets tensor-parallel-size/],
  [
    { command: ['sh', '-c', 'exec vllm serve "$@" --data_parallel_size=2', 'sh'] },
    /command.2: sets data-parallel-size/,
  ],
  [{ command: ['vllm', 'serve', '--config', '/f.yaml'] }, /sets config/],
  [{ command: ['env', 'CUDA_VISIBLE_DEVICES=0', 'vllm', 'serve'] }, /command.1: chooses GPUs/],
  [{ image: 'i', docker_args: ['--gpus=all'] }, /docker_args.0: chooses GPUs/],
  [{ counters: [{ name: 'n', log: '(' }] }, /regular expression/],
  [{ counters: [{ name: 'n', log: 'x', metric: 'y' }] }, /exactly one/],
  [{ counters: [{ name: 'n', log: 'x', role: 'decode' }] }, /no decode role/],
  [{ counters: [{ name: 'n', log: 'x', never: true, at_least: 1 }] }, /no count can meet/],
])('refuses %j', (engine, problem) => {
  expect(problemsOf(engine)).toEqual([expect.stringMatching(problem)]);
});

test('accepts a command that agrees with the flags, and a search over roles', () => {
  expect(problemsOf({ command: ['vllm', 'serve', '-tp', '4'], args: { tp: 4 } })).toEqual([]);
  expect(
    problemsOf(
      { roles: SPLIT },
      { search: { space: { 'prefill.replicas': [1, 2], 'decode.args.tp': [1, 2] } } },
    ),
  ).toEqual([]);
});

test('a file of flags may not decide the number of GPUs', async () => {
  const config = scratchFile(
    'flags.yaml',
    '\uFEFFtensor_parallel_size: 4\r\ndata-parallel-size: 1\r\nseed: 3\r\n',
  );
  const problems = (args) =>
    flagFileProblems(specFor('vllm', { args }), baselineOf(specFor('vllm', { args })));
  expect(await problems({ config })).toEqual([
    { key: 'engine.args.config', message: expect.stringContaining('sets tensor-parallel-size') },
  ]);
  expect(await problems({ config, tp: 2 })).toEqual([]);
  expect(await problems({ config: '/no/such.yaml' })).toHaveLength(1);
});
