import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageFile } from '../../src/system/paths.js';
import { newProject } from '../cli/project.js';
import { studyArguments, temporalAt } from '../support/cluster.js';
import { scratchFolder } from '../support/files.js';
import { processesOf, shortTrace, simSpec, specFile } from '../support/studies.js';
import { tinyGguf } from '../support/tiny-gguf.js';

test('the temporal program starts a study on the local stack, from what check emits', async () => {
  const project = newProject();
  const spec = simSpec({ engine: { env: { OMP_NUM_THREADS: 1 } } });
  const emitted = join(project.cwd, 'emitted.json');
  expect((await project.run('check', specFile(spec), '--emit', emitted)).code).toBe(0);
  const { address } = await project.json('up');

  expect((await temporalAt(address, 'workflow', 'start', ...studyArguments(spec, emitted))).code).toBe(0);
  const { stdout } = await temporalAt(address, 'workflow', 'result', '-w', spec.name, '-o', 'json');
  expect(JSON.parse(stdout).result).toMatchObject({ status: 'completed', best: { trial: 1, gpus: 1 } });
});

const hasLlamaCpp = !spawnSync('llama-server', ['--version']).error;
if (!hasLlamaCpp) process.stderr.write('Skipping the llama.cpp study: llama-server is not on PATH.\n');

(hasLlamaCpp ? test : test.skip)('the llama.cpp example runs to its end on the real engine', async () => {
  const project = newProject({ REDLINE_LOCK_DIR: scratchFolder() });
  const model = tinyGguf();
  const overrides = {
    'model.id': model,
    'trace.path': shortTrace(2),
    'trace.window': 'all',
    'search.sampling_u': '[0, 1]',
    'search.max_trials': 2,
  };
  const sets = Object.entries(overrides).flatMap(([key, value]) => ['--set', `${key}=${value}`]);
  const result = await project.json('run', packageFile('examples/llama-cpp.yaml'), ...sets);

  expect(result).toMatchObject({ status: 'completed', simulated: false, best: { gpus: 1 } });
  expect(result.best.command).toContain('llama-server');
  expect(result.trials[0].probes.flatMap(({ errors }) => errors)).toEqual([]);
  expect(JSON.parse(readFileSync(join(project.cwd, '.redline/smollm2-cpu/summary.json'), 'utf8'))).toEqual(
    result,
  );
  expect(processesOf(model)).toEqual([]);
});
