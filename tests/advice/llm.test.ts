import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { readReply } from '../../src/advice/prompt.js';
import { singleServer } from '../../src/study/config.js';
import { Cluster } from '../support/cluster.js';
import { simSpec } from '../support/studies.js';

const KEY = 'sk-only-on-the-worker';
const replies = [];
const asked = [];
const server = createServer(async (request, response) => {
  asked.push({ path: request.url, key: request.headers.authorization, body: await json(request) });
  response.end(JSON.stringify({ choices: [{ message: { content: replies.shift() } }] }));
});

let cluster;
beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cluster = await Cluster.start();
  await cluster.startWorker([], { env: { ADVISER_KEY: KEY } });
});
afterAll(async () => {
  server.close();
  await cluster.stop();
});

test('a usable proposal is raced, an unusable one gives way to the search, and both are stored', async () => {
  replies.push(
    '<think>{"a"}</think>```json\n{"changes": {"tp": 4}, "reason": "half the GPUs"}\n```',
    '{"changes": {"tp": 3}}',
  );
  const llm = {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    model: 'adviser',
    api_key: { from_env: 'ADVISER_KEY' },
  };
  const search = { space: { 'tensor-parallel-size': [1, 2, 4, 8] }, max_trials: 3, max_parallel_trials: 1 };
  const spec = simSpec({ args: { 'tensor-parallel-size': 8 }, search, seconds: 1, llm });
  const result = await cluster.runStudy(spec);

  const [, followed, fallback] = result.trials;
  expect(followed).toMatchObject({ gpus: 4, reason: 'proposed by the LLM: half the GPUs' });
  expect(followed.measurements[0].goal.kind).toBe('race');
  expect(fallback.reason).toContain('no usable proposal');
  expect([1, 2]).toContain(fallback.gpus);

  expect(asked[0]).toMatchObject({
    path: '/v1/chat/completions',
    key: `Bearer ${KEY}`,
    body: { model: 'adviser' },
  });
  const facts = JSON.parse(asked[1].body.messages[1].content);
  expect(facts.trials).toMatchObject([{ gpus: 8, diagnosis: expect.anything() }, { gpus: 4 }]);
  expect(facts.legal_moves).toContainEqual({ 'args.tensor-parallel-size': 2 });
  const stored = readFileSync(join(cluster.store, spec.name, 'trials/3/llm.json'), 'utf8');
  expect(JSON.parse(stored)).toMatchObject({
    prompt: asked[1].body.messages,
    reply: '{"changes": {"tp": 3}}',
  });
  expect(stored + JSON.stringify(result)).not.toContain(KEY);
});

test.each([
  ['{"changes": {"command": ["sh"]}}', 'not in the space'],
  ['{"changes": {"env.LD_PRELOAD": "x.so"}}', 'not in the space'],
  ['{"command": ["sh"]}', 'no JSON map'],
  ['Try more GPUs.', 'no JSON map'],
])('the reply %s sets nothing', (reply, cause) => {
  const study = {
    spec: { engine: { kind: 'vllm' } },
    baseline: singleServer({}),
    space: { 'args.max-num-seqs': [8] },
  };
  expect(() => readReply({ study }, reply)).toThrow(cause);
});
