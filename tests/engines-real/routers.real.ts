import { expect } from '@jest/globals';
import { bench, planOf, probe } from '../host/engine/harness.js';
import { installed, keeping, SIM } from './support.js';

const ROLES = [
  ['replicas', { server: { replicas: 2 } }],
  ['a split', { prefill: { replicas: 2 }, decode: {} }],
];

async function expectServed(site) {
  const engine = await site.launch().catch((error) => {
    throw new Error(`${error.message}\n${site.read('engine.log').slice(-3000)}`);
  });
  const { observation, failure } = await probe(engine, planOf(3));
  expect(failure).toBeNull();
  expect(observation).toMatchObject({ errors: [], requests: 30, passed: 30, estimated: 0 });
  return engine;
}

const sglang = installed('REDLINE_TEST_ROUTERS', 'smg');
sglang.test.each(ROLES)('The router for SGLang serves %s of simulated workers', async (_, roles) => {
  const command = keeping(['--port'], [...SIM, 'fake']);
  await expectServed(bench('sglang', { command, env: sglang.env, roles, ready_timeout: 60 }));
});

const vllm = installed('REDLINE_TEST_ROUTERS', 'vllm-router');
vllm.test.each(ROLES)("vLLM's router serves %s of simulated workers", async (_, roles) => {
  await expectServed(bench('vllm', { command: SIM, env: vllm.env, roles, ready_timeout: 60 }));
});
