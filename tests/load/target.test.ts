import { describe, expect, test } from '@jest/globals';
import { freePort } from '../../src/host/ports.js';
import { discoverTarget } from '../../src/load/target.js';
import { warmUp } from '../../src/load/warm-up.js';
import { InputError } from '../../src/support/errors.js';
import { startServer } from './fixtures.js';

const known = { model: 'mine', apiKey: null, keepAlive: true, vocabSize: 32_000 };
const traffic = { mean_input_tokens: 100.5, mean_output_tokens: 300 };
const signal = new AbortController().signal;

describe('discoverTarget', () => {
  test('takes the URL as people give it, and does without a model list', async () => {
    const { url } = await startServer();
    for (const tail of ['', '/', '/v1', '/v1/', '/v1/completions', '/v1/chat/completions']) {
      expect(await discoverTarget(url + tail, known)).toEqual({ ...known, url });
    }
  });

  test.each([
    [[{ id: 'alias' }, { id: 'lora', parent: 'alias' }], { model: 'alias', vocabSize: 32_000 }],
    [[{ id: 'other' }, { id: 'mine' }], { model: 'mine' }],
    [[{ id: 'one' }, { id: 'two' }], { model: 'mine' }],
    [
      [{ id: 'tiny.gguf', owned_by: 'llamacpp', meta: { n_vocab: 988 } }],
      { vocabSize: 988, keepAlive: false, extraFields: { chat_parser: expect.any(String) } },
    ],
  ])('reads the model list %j', async (models, expected) => {
    expect(await discoverTarget((await startServer({ models })).url, known)).toMatchObject(expected);
  });

  test('names a bad URL and an unreachable one', async () => {
    await expect(discoverTarget('localhost:8000', known)).rejects.toThrow(InputError);
    await expect(discoverTarget(`http://127.0.0.1:${await freePort()}`, known)).rejects.toThrow(
      /Cannot reach/,
    );
  });
});

describe('warmUp', () => {
  test('measures the pace on short replies', async () => {
    const server = await startServer({ ttftMs: 200, tpotMs: 30 });
    const pace = await warmUp(server.target, traffic, signal);
    const { body } = (await server.seen()).at(-1);
    expect([body.prompt.length, body.max_tokens]).toEqual([100, 16]);
    expect(pace.ttft_ms).toBeGreaterThan(195);
    expect(pace.tpot_ms).toBeGreaterThan(15);
  });

  test('says why nothing completed, without the key', async () => {
    const { target } = await startServer({ apiKey: 'right' });
    await expect(warmUp({ ...target, apiKey: 'wrong' }, traffic, signal)).rejects.toThrow(
      'completed no request: HTTP 401: Bad key: Bearer [redacted]',
    );
  });

  test('can be aborted', async () => {
    const { target } = await startServer({ ttftMs: 600_000 });
    await expect(warmUp(target, traffic, AbortSignal.timeout(200))).rejects.toMatchObject({
      name: 'TimeoutError',
    });
  });
});
