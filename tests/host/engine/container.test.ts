import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { afterEach, expect, jest, test } from '@jest/globals';
import { packageFile } from '../../../src/system/paths.js';
import { eventually } from '../../support/cli.js';
import { scratchFolder } from '../../support/files.js';
import { bench, FAKE_ENGINE } from './harness.js';

jest.setTimeout(60_000);

const cleanUps = [];
afterEach(() => cleanUps.splice(0).forEach((cleanUp) => cleanUp()));

function machine() {
  const state = scratchFolder();
  const at = (...names) => join(state, ...names);
  const rows = (name) =>
    readFileSync(at(name), 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const ledger = at('redline', 'containers', hostname());
  for (const folder of [at('containers'), at('model'), ledger]) mkdirSync(folder, { recursive: true });
  const script = `#!/bin/sh\nexec ${process.execPath} ${packageFile('tests/host/engine/fake-docker.js')} "$@"\n`;
  writeFileSync(at('docker'), script, { mode: 0o755 });
  writeFileSync(at('image'), 'sha256:abc');
  writeFileSync(at('requests'), '');

  let served = 0;
  const daemon = setInterval(() => {
    for (const { name, argv, env } of rows('requests').slice(served)) {
      const container = spawn(argv[0], argv.slice(1), { env, stdio: 'ignore' });
      writeFileSync(at('containers', name), String(container.pid));
      cleanUps.push(() => container.kill('SIGKILL'));
      served++;
    }
  }, 20);
  cleanUps.push(() => clearInterval(daemon));

  async function startWorker(build = {}) {
    const engine = {
      image: 'vllm/vllm-openai:v1',
      command: FAKE_ENGINE,
      args: { 'served-model-name': 'm' },
      env: { N: 1, VLLM_API_KEY: { from_env: 'KEY' } },
    };
    const { study, folder } = bench('vllm', engine, { model: at('model'), build });
    const env = {
      PATH: `${state}:${process.env.PATH}`,
      FAKE_DOCKER: state,
      XDG_STATE_HOME: state,
      KEY: 'the-key',
    };
    const worker = spawn(
      process.execPath,
      [packageFile('tests/host/engine/container-worker.js'), JSON.stringify({ study, folder })],
      { env },
    );
    cleanUps.push(() => worker.kill('SIGKILL'));
    return { worker, said: String((await once(worker.stdout, 'data'))[0]).trim() };
  }
  const left = () => [...readdirSync(at('containers')), ...readdirSync(ledger)];
  return { at, rows, ledger, startWorker, left };
}

test("runs on the leased GPUs with the model mounted, and removes its container and a dead worker's", async () => {
  const { at, rows, ledger, startWorker, left } = machine();
  writeFileSync(at('containers', 'redline.launch=123'), '');
  writeFileSync(join(ledger, '123'), '');
  writeFileSync(at('containers', 'redline.launch=456'), '');
  const { worker, said } = await startWorker();
  expect(said).toBe('sha256:abc');
  const run = rows('calls')
    .find(([verb]) => verb === 'run')
    .join(' ');
  expect(run).toContain('--gpus "device=2,3"');
  expect(run).toContain(`source=${at('model')},target=${at('model')},readonly`);
  expect(run).not.toContain('the-key');
  expect(rows('requests')[0].env).toMatchObject({ N: '1', VLLM_API_KEY: 'the-key' });
  worker.stdin.end();
  await once(worker, 'exit');
  expect(left()).toEqual(['redline.launch=456']);
});

test('a container does not outlive kill -9 of its worker', async () => {
  const { startWorker, left } = machine();
  const { worker } = await startWorker();
  expect(left()).toHaveLength(2);
  worker.kill('SIGKILL');
  await eventually(() => left().length === 0);
});

test('an image whose tag has moved is not launched', async () => {
  const { startWorker, left } = machine();
  expect((await startWorker({ revision: 'sha256:old' })).said).toMatch(
    /is now sha256:abc, and the study began with sha256:old/,
  );
  expect(left()).toEqual([]);
});
