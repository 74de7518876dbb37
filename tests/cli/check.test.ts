import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { isApproved } from '../../src/host/approval.js';
import { parseSpec } from '../../src/spec/parse.js';
import { MODEL_CONFIG, TRACE } from '../spec/specs.js';
import { redline } from '../support/cli.js';
import { scratchFile } from '../support/files.js';

const SPEC = `name: study
model: { id: org/model, config: config.json }
engine: { kind: sim, args: { tp: 2, dp: 2 } }
trace: { path: day.jsonl }
slo: { tpot_ms: 40 }
search: { space: { tp: [1, 2, 4], dp: [1, 2, 8] }, max_trials: 3, max_probes: 2 }
`;

function project(spec = SPEC, trace = TRACE) {
  const cwd = dirname(scratchFile('spec.yaml', spec));
  writeFileSync(join(cwd, 'day.jsonl'), trace);
  writeFileSync(join(cwd, 'config.json'), MODEL_CONFIG);
  const env = { XDG_STATE_HOME: join(cwd, 'state'), MY_TOKEN: 'opensesame' };
  return { cwd, env, check: (...args) => redline(['check', 'spec.yaml', ...args], { cwd, env }) };
}

const set = (...assignments) => assignments.flatMap((assignment) => ['--set', assignment]);

test('gives the GPUs, the roles, the memory, the legal configs and the cost', async () => {
  const { code, stdout } = await project().check('--json');
  expect(code).toBe(0);
  const preview = JSON.parse(stdout);
  expect(preview).toMatchObject({
    simulated: true,
    gpus: 4,
    hardware: { gpu_kind: 'sim', gpus: 8 },
    roles: { server: { replicas: 1, gpus: 4 } },
    memory: { kv_bytes_per_token: 256 },
    // TP 4 does not divide six heads, and TP 2 x DP 8 is more than eight GPUs.
    space: { configs: 9, legal: 5, estimated: false, max_gpus: 8 },
    cost: { launches: 6, probes: 12 },
  });
  expect(preview.roles.server.argv.join(' ')).toContain('--tensor-parallel-size 2 --data-parallel-size 2');
  expect(preview.cost.upper_seconds).toBeGreaterThan(12 * 20);
});

test('a large space is estimated, and the budget caps the cost', async () => {
  const many = JSON.stringify(Array.from({ length: 100 }, (_, i) => i));
  const { stdout } = await project().check(
    '--json',
    ...set(`search.space.a=${many}`, `search.space.b=${many}`, 'search.max_gpu_hours=0.01'),
  );
  const { space, cost } = JSON.parse(stdout);
  expect(space).toMatchObject({ configs: 90_000, estimated: true });
  expect(Math.abs(space.legal - 50_000)).toBeLessThan(2500);
  expect(cost.upper_gpu_hours).toBe(0.01);
});

test('exits 3 where the baseline cannot start', async () => {
  const { code, stdout } = await project().check(...set('engine.args.tp=4'));
  expect(code).toBe(3);
  expect(stdout).toMatch(/^NO .*cannot start\n.*6 attention heads/);
});

test("exits 2 with the spec's and the trace's problems, each at its line", async () => {
  const { code, stdout, stderr } = await project(`${SPEC}hardwar: {}\n`, `${TRACE}\nnonsense`).check();
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toMatch(/spec.yaml:7: hardwar: unknown key; did you mean hardware\?\n.*day.jsonl:21:/);
  expect((await project(`${SPEC}hardware: { gpus: 2 }\n`).check()).stderr).toContain(
    'spec.yaml:7: hardware.gpus: allows 2',
  );
});

test('goes on without the GPUs or the program, and prints no secret', async () => {
  const { code, stdout, stderr } = await project().check(
    ...set(
      'engine.kind=vllm',
      'engine.command=[no-such-engine]',
      'hardware={ gpus: 16, gpu_kind: Future GPU }',
    ),
    ...set('engine.env={ HF_TOKEN: { from_env: MY_TOKEN }, B: { from_env: NOT_SET_HERE }, C: a b }'),
  );
  expect(code).toBe(0);
  expect(stdout).toContain('no-such-engine is not installed');
  expect(stdout).toContain('this machine has 0 of kind Future GPU');
  expect(stdout).toContain('$NOT_SET_HERE is not set');
  expect(stdout).toContain("HF_TOKEN is the host's $MY_TOKEN");
  expect(stdout).toContain("C='a b'");
  expect(stdout + stderr).not.toContain('opensesame');
});

test('runs nothing, and approves only what it emits', async () => {
  const { cwd, env, check } = project();
  process.env.XDG_STATE_HOME = env.XDG_STATE_HOME;
  const command = set('engine.command=[sh, -c, touch ran]');
  await check(...command);
  expect(existsSync(env.XDG_STATE_HOME)).toBe(false);
  const emitted = JSON.parse((await check(...command, '--emit')).stdout);
  expect(parseSpec(emitted)).toEqual(emitted);
  expect(await isApproved(emitted)).toBe(true);
  await check(...command, '--emit', 'spec.json');
  expect(JSON.parse(readFileSync(join(cwd, 'spec.json'), 'utf8'))).toEqual(emitted);
  expect(existsSync(join(cwd, 'ran'))).toBe(false);
});

test('does not emit over the spec', async () => {
  const { cwd, check } = project();
  expect((await check('--emit', './spec.yaml')).code).toBe(2);
  expect(readFileSync(join(cwd, 'spec.yaml'), 'utf8')).toBe(SPEC);
});
