import { chmodSync, cpSync, existsSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { example } from '../recipes/helpers.js';
import { newProject } from './project.js';

const TRACE = resolve('examples/demo-trace.jsonl');

function projectWithExamples() {
  const project = newProject();
  cpSync('examples/recipes', project.cwd, { recursive: true });
  return { ...project, textOf: (name) => readFileSync(join(project.cwd, name), 'utf8') };
}

test('import and drift read files', async () => {
  const { run, json } = projectWithExamples();
  const [variants, drifted, meant, refused] = await Promise.all([
    json('import', 'srt-slurm.yaml'),
    run('drift', 'kubernetes.yaml', 'compose.yaml'),
    run('drift', 'kubernetes.yaml', 'compose.yaml', '--ignore', 'args.max-num-seqs'),
    run('import', 'study.yaml'),
  ]);
  expect(variants).toMatchObject({
    gpus: 16,
    roles: { decode: { replicas: 2, gpus: 4 } },
    variants: [{ gpus: 16 }, { gpus: 24 }, { gpus: 32 }],
  });
  expect(drifted).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/^args.max-num-seqs\n +kubernetes.yaml:20 +64\n +compose.yaml:8 +128\n/),
  });
  expect([meant.code, refused.code]).toEqual([0, 2]);
});

test('init writes a valid spec, once, and none for a bad trace', async () => {
  const { run, json, textOf, cwd } = projectWithExamples();
  const init = (output, trace = TRACE) =>
    run(
      'init',
      '--command',
      'vllm serve org/Chat-8B -tp 2 --api-key hunter2',
      '--trace',
      trace,
      '-o',
      output,
    );
  const [made, existing, bad] = await Promise.all([
    init('new.yaml'),
    init('study.yaml'),
    init('bad.yaml', 'serve.sh'),
  ]);
  expect([made.code, existing.code, bad.code]).toEqual([0, 2, 2]);
  expect(textOf('new.yaml') + made.stderr).not.toContain('hunter2');
  expect([textOf('study.yaml'), existsSync(join(cwd, 'bad.yaml'))]).toEqual([example('study.yaml'), false]);
  expect(await json('check', 'new.yaml', '--set', 'hardware.gpus=2')).toMatchObject({
    name: 'chat-8b',
    gpus: 2,
  });
});

test('a deployment file is tuned, patched and found to match', async () => {
  const { run, json, textOf, cwd, spec } = projectWithExamples();
  // One trial whose flags differ from the file's: what it measured is the winner.
  const engine = { from: 'kubernetes.yaml', kind: 'sim', args: { tp: 1 } };
  const search = { space: { tp: [1, 2] }, max_trials: 1, max_probes: 1, confirm: false, sampling_u: [0, 1] };
  expect(await json('run', spec('chat', { model: {}, engine, search }, 1))).toMatchObject({
    best: { gpus: 1 },
  });

  const [drifted, shell, printed] = await Promise.all([
    run('drift', 'chat', 'kubernetes.yaml'),
    run('export', 'chat'),
    run('export', 'chat', '--patch', 'kubernetes.yaml'),
  ]);
  const tuned = example('kubernetes.yaml').replace('size=4', 'size=1').replace('gpu: 4', 'gpu: 1');
  expect(drifted.code).toBe(3);
  expect(shell.stdout).toMatch(/# SIMULATED.*\n.*Qwen3-8B \\\n/);
  expect(printed).toMatchObject({ stdout: tuned, stderr: expect.stringContaining('SIMULATED') });
  expect(textOf('kubernetes.yaml')).toBe(example('kubernetes.yaml'));

  chmodSync(join(cwd, 'kubernetes.yaml'), 0o640);
  expect(await run('export', 'chat', '--patch', 'kubernetes.yaml', '--in-place')).toMatchObject({
    code: 0,
    stdout: '',
  });
  expect([textOf('kubernetes.yaml'), statSync(join(cwd, 'kubernetes.yaml')).mode & 0o777]).toEqual([
    tuned,
    0o640,
  ]);
  expect(await json('drift', 'chat', 'kubernetes.yaml')).toMatchObject({ drift: false });
}, 120_000);
