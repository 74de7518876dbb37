import { spawnSync } from 'node:child_process';
import { describe, expect, jest, test } from '@jest/globals';
import { engineBuild } from '../../../src/host/engine/build.js';
import { specFor } from '../../engines/fixtures.js';
import { tinyGguf } from '../../support/tiny-gguf.js';
import { bench, planOf, probe } from './harness.js';

jest.setTimeout(60_000);

async function expectTwoPassingProbes(site) {
  const engine = await site.launch();
  for (const number of [1, 2]) {
    const { observation, failure } = await probe(engine, planOf(1.5), number);
    expect(failure).toBeNull();
    expect(observation).toMatchObject({ ended: 'complete', requests: 15, passed: 15, errors: [] });
    expect(observation.engine.running_mean).toEqual(expect.any(Number));
  }
  return engine.launch;
}

describe('sim', () => {
  test('launches and is probed', async () => {
    const launch = await expectTwoPassingProbes(
      bench('sim', { args: { tp: 2, 'served-model-name': 'mine' } }),
    );
    expect(launch.kv_capacity_tokens).toBeGreaterThan(0);
  });

  test.each([
    ['bad_flag', { 'max-num-seqz': 4 }],
    ['no_room_for_kv', { 'gpu-memory-utilization': 0.21 }],
  ])('fails as %s', async (kind, args) => {
    await expect(bench('sim', { args }).launch()).rejects.toMatchObject({
      failure: { kind },
      wasHealthy: false,
    });
  });
});

const hasLlama = !spawnSync('llama-server', ['--version']).error;
if (!hasLlama) process.stderr.write('Skipping "llama.cpp": llama-server is not on PATH.\n');

(hasLlama ? describe : describe.skip)('llama.cpp', () => {
  const llama = (args, model = tinyGguf()) =>
    bench('llama.cpp', { args: { t: 1, c: 2048, ...args } }, { model });

  test('launches and is probed, behind a key and a path prefix', async () => {
    await expectTwoPassingProbes(
      llama({ np: 2, 'api-key': 'a-long-key', 'api-prefix': '/llm', alias: 'tiny' }),
    );
  });

  test.each([
    ['bad_flag', { 'max-num-seqs': 8 }, undefined, /--max-num-seqs/],
    ['model_not_found', {}, '/no/such/model.gguf', /model\.gguf/],
  ])('fails as %s', async (kind, args, model, message) => {
    await expect(llama(args, model).launch()).rejects.toMatchObject({
      failure: { kind, message: expect.stringMatching(message) },
      wasHealthy: false,
    });
  });

  test('tells its build', async () => {
    expect(await engineBuild(specFor('llama.cpp'))).toEqual({
      version: expect.any(String),
      revision: expect.any(String),
    });
  });
});
