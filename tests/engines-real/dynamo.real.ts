import { expect } from '@jest/globals';
import { bench, planOf, probe } from '../host/engine/harness.js';
import { installed, keeping, MODEL } from './support.js';

const dynamo = installed('REDLINE_TEST_DYNAMO', 'python3', { needsModel: true });

dynamo.test.each([
  ['one worker', {}],
  ['a split', { prefill: {}, decode: { replicas: 2 } }],
])("Dynamo's frontend serves %s of its mocker", async (_, roles) => {
  const command = keeping(['--model-path', '--disaggregation-mode'], ['python3', '-m', 'dynamo.mocker']);
  const site = bench(
    'trtllm-dynamo',
    { command, env: dynamo.env, roles, ready_timeout: 40 },
    { model: MODEL },
  );
  const engine = await site.launch().catch((error) => {
    throw new Error(`${error.message}\n${site.read('engine.log').slice(-3000)}`);
  });
  const { observation, failure } = await probe(engine, planOf(3));
  expect(failure).toBeNull();
  expect(observation).toMatchObject({ errors: [], requests: 30, passed: 30, estimated: 0 });
});
