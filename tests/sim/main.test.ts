import { dirname, join } from 'node:path';
import { afterEach, describe, expect, it } from '@jest/globals';
import { parseMetrics } from '../../src/engines/prometheus.js';
import { sim } from '../../src/engines/sim.js';
import { builtFile } from '../../src/system/paths.js';
import { eventually, start } from '../support/cli.js';
import { scratchFile, scratchFolder } from '../support/files.js';

const started = [];
afterEach(() => Promise.all(started.splice(0).map(({ child, ended }) => (child.kill('SIGKILL'), ended))));

function launch(flags, model = 'any/model') {
  const words = flags.split(' ').filter(Boolean);
  started.push(start(process.execPath, [builtFile('sim/main.js'), model, '--port', '0', ...words]));
  return started.at(-1);
}

async function serve(flags = '', { model = undefined, until = 'startup complete' } = {}) {
  const engine = launch(flags, model);
  await eventually(() => engine.output.stderr.includes(until));
  const url = /http:\S+/.exec(engine.output.stderr)[0];
  const post = (body, { path = '/v1/completions', ...options } = {}) =>
    fetch(url + path, { method: 'POST', body: JSON.stringify(body), ...options });
  const metricsText = async () => (await fetch(`${url}/metrics`)).text();
  const metrics = async () => sim.metrics.read(parseMetrics(await metricsText()));
  return { ...engine, url, post, metrics, metricsText };
}

const tokens = (count, from = 1) => Array.from({ length: count }, (_, i) => from + i);
const failureKind = (log) => sim.failureSigns.find(({ pattern }) => pattern.test(log))?.kind;

async function events(response) {
  const data = (await response.text()).match(/(?<=^data: ).*/gm);
  expect(data.pop()).toBe('[DONE]');
  return data.map((text) => JSON.parse(text));
}

function configFile(fields = {}) {
  const config = {
    num_hidden_layers: 80,
    hidden_size: 8192,
    num_attention_heads: 64,
    num_key_value_heads: 8,
  };
  const more = { intermediate_size: 28_672, vocab_size: 128_000, max_position_embeddings: 131_072 };
  return scratchFile('config.json', JSON.stringify({ ...config, ...more, ...fields }));
}

describe('the API', () => {
  it('streams exactly the tokens asked for, and reuses the prefix of an earlier prompt', async () => {
    const { post } = await serve();
    const stream = { max_tokens: 20, stream: true, stream_options: { include_usage: true } };
    await events(await post({ prompt: tokens(100), ...stream }));
    const all = await events(await post({ prompt: [...tokens(70), ...tokens(30, 500)], ...stream }));
    expect(all.pop()).toMatchObject({
      choices: [],
      usage: { prompt_tokens: 100, completion_tokens: 20, prompt_tokens_details: { cached_tokens: 64 } },
    });
    expect(all.map((event) => event.choices[0].text).join('')).toBe(' simulated'.repeat(20));
    expect(all.at(-1).choices[0].finish_reason).toBe('length');
    const salted = await (await post({ prompt: tokens(100), cache_salt: 'other' })).json();
    expect(salted.usage).toMatchObject({
      completion_tokens: 16,
      prompt_tokens_details: { cached_tokens: 0 },
    });
  });

  it('serves chat, streamed or whole', async () => {
    const { post } = await serve();
    const messages = [{ content: 'be brief' }, { content: [{ type: 'text', text: 'say two words' }] }];
    const chat = (stream) =>
      post({ messages, max_completion_tokens: 2, stream }, { path: '/v1/chat/completions' });
    expect(await (await chat(false)).json()).toMatchObject({
      choices: [{ message: { content: ' simulated simulated' } }],
      usage: { prompt_tokens: 5 },
    });
    const deltas = (await events(await chat(true))).map((event) => event.choices[0].delta);
    expect(deltas[0]).toEqual({ role: 'assistant', content: '' });
    expect(deltas.map((delta) => delta.content).join('')).toBe(' simulated simulated');
  });

  it('refuses bad requests and goes on serving', async () => {
    const { post, url } = await serve('--served-model-name a b --max_model_len=1K --api-key k');
    const headers = { authorization: 'Bearer k' };
    const status = async (body) => (await post(body, { headers })).status;
    expect((await post({ prompt: 'x' })).status).toBe(401);
    expect(await status({ model: 'any/model', prompt: 'x' })).toBe(404);
    for (const body of [
      null,
      {},
      { prompt: '' },
      { prompt: [-1] },
      { prompt: [1e9] },
      { prompt: 'x', max_tokens: 0 },
    ]) {
      expect(await status(body)).toBe(400);
    }
    expect((await post(null, { headers, body: '{' })).status).toBe(400);
    const tooLong = await post({ prompt: tokens(1020), max_tokens: 5 }, { headers });
    expect((await tooLong.json()).error).toMatchObject({
      code: 400,
      message: expect.stringContaining('maximum context length is 1024'),
    });
    expect(await status({ model: 'b', prompt: tokens(1020), max_tokens: 4 })).toBe(200);
    expect((await (await fetch(`${url}/v1/models`, { headers })).json()).data[0]).toMatchObject({
      id: 'a',
      max_model_len: 1024,
    });
    expect(await (await fetch(`${url}/version`)).json()).toMatchObject({ simulated: true });
  });

  it('is not healthy while it loads', async () => {
    const { url } = await serve('--sim-load-seconds 600', { until: 'http://' });
    expect((await fetch(`${url}/health`)).status).toBe(503);
  });

  it('shows its load for each rank, and aborts a request whose client has left', async () => {
    const { post, metrics, metricsText } = await serve('-dp 2 --max-num-seqs 2');
    const leave = new AbortController();
    const long = { prompt: tokens(50), max_tokens: 100_000, stream: true };
    const replies = await Promise.all(tokens(5).map(() => post(long, { signal: leave.signal })));
    await eventually(async () => (await metrics()).queueTime.count === 4);
    expect(await metrics()).toMatchObject({ running: 4, runningPerRank: 2, waiting: 1, preemptionsTotal: 0 });
    expect(await metricsText()).toContain('vllm:num_requests_running{engine="1",model_name="any/model"} 2');
    expect(replies.map((reply) => reply.status)).toEqual(Array(5).fill(200));
    leave.abort();
    await eventually(async () => (await metrics()).running + (await metrics()).waiting === 0);
    expect((await metrics()).kvUsage).toBe(0);
  });

  it('takes the simulated time, and no prefill with the decode benchmark connector', async () => {
    async function prefill(flags) {
      const { post, metrics } = await serve(flags);
      const startMs = performance.now();
      await post({ prompt: tokens(16_000), max_tokens: 1 });
      return { wallMs: performance.now() - startMs, simulatedMs: 1000 * (await metrics()).prefillTime.sumS };
    }
    const chat = await prefill('');
    expect(chat.simulatedMs).toBeGreaterThan(300);
    expect(chat.wallMs).toBeGreaterThan(chat.simulatedMs);
    expect(
      (await prefill('--kv-transfer-config {"kv_connector":"DecodeBenchConnector"}')).simulatedMs,
    ).toBeLessThan(20);
  });

  it('runs hours of decoding at once when sped up', async () => {
    const { post } = await serve('--sim-speedup 100000');
    const { usage } = await (await post({ prompt: 'go', max_tokens: 250_000 })).json();
    expect(usage.completion_tokens).toBe(250_000);
  });
});

describe('starting', () => {
  it('reads the model of a folder, logs its cache, and takes common flags that it does not simulate', async () => {
    const capacity = async (flags) => {
      const { output } = await serve(flags, { model: dirname(configFile()) });
      return sim.kvCapacityTokens(output.stderr);
    };
    const plain = await capacity(
      '-tp 4 --enable-prompt-tokens-details --no-enforce-eager -cc.cudagraph_mode=NONE',
    );
    expect(plain).toBeGreaterThan(400_000);
    expect((await capacity('-tp 4 --kv-cache-dtype fp8')) / plain).toBeCloseTo(2, 3);
  });

  it('prints its version', async () => {
    const { stdout } = await launch('--version').ended;
    expect(sim.version.read(stdout).version).toMatch(/\+simulated$/);
  });

  it.each([
    ['--max-num-sqs 8', 'bad_flag', 2],
    ['--max-num-seqs many', 'bad_flag', 2],
    ['--max-num-seqs', 'bad_flag', 2],
    ['--kv-cache-dtype fp9', 'bad_flag', 2],
    ['--gpu-memory-utilization 92', 'bad_flag', 2],
    ['--tensor-parallel-size 3', 'illegal_config', 1],
    ['--enable-expert-parallel', 'illegal_config', 1],
    ['--max-num-seqs 512 --max-num-batched-tokens 256', 'illegal_config', 1],
    ['--max-model-len 1M', 'illegal_config', 1],
    ['--gpu-memory-utilization 0.15', 'no_room_for_kv', 1],
    ['--gpu-memory-utilization 0.3 --max-model-len 200000', 'context_too_long', 1],
    ['--sim-model-config no-such-file.json', 'model_not_found', 1],
  ])('fails on %s as %s', async (flags, kind, status) => {
    const { code, stderr } = await launch(flags).ended;
    expect([failureKind(stderr), code]).toEqual([kind, status]);
  });

  it('fails when the weights do not fit', async () => {
    expect(failureKind((await launch(`--sim-model-config ${configFile()}`).ended).stderr)).toBe(
      'out_of_memory',
    );
  });

  it('needs expert parallelism where slices would break quantization blocks', async () => {
    const quantization_config = { quant_method: 'fp8', weight_block_size: [128, 128] };
    const file = configFile({ num_experts: 32, moe_intermediate_size: 1536, quantization_config });
    expect(failureKind((await launch(`--sim-model-config ${file} -tp 8`).ended).stderr)).toBe(
      'illegal_config',
    );
    await serve(`--sim-model-config ${file} -tp 8 -ep`);
  });

  it('fails on a busy port', async () => {
    const { url } = await serve('--sim-model moe');
    expect(failureKind((await launch(`--port ${new URL(url).port}`).ended).stderr)).toBe('port_in_use');
  });
});

describe('faults', () => {
  const small = { prompt: 'hello', max_tokens: 2 };

  it.each(['nccl', 'port_in_use', 'gpu_busy'])('fails its first launch with %s', async (kind) => {
    const flags = `--sim-fail-launches 1 --sim-launch-fault ${kind} --sim-launch-file ${join(scratchFolder(), 'n')}`;
    expect(failureKind((await launch(flags).ended).stderr)).toBe(kind);
    await serve(flags);
  });

  it.each(['--sim-oom-above-tokens 500', '--sim-oom-above-seqs 2'])(
    'runs out of memory under %s',
    async (flags) => {
      const { post, ended } = await serve(flags);
      expect((await post(small)).status).toBe(200);
      await Promise.allSettled(
        [1, 2, 3].map((from) => post({ prompt: tokens(200, from), max_tokens: 9000 })),
      );
      const { code, stderr } = await ended;
      expect([failureKind(stderr), code]).toEqual(['out_of_memory', 1]);
    },
  );

  it('crashes after its requests', async () => {
    const { post, ended } = await serve('--sim-crash-after-requests 1');
    expect((await post(small)).status).toBe(200);
    await expect(post(small)).rejects.toThrow();
    expect((await ended).stderr).toMatch(sim.deathSign);
  });

  it('hangs after its requests, and still calls itself healthy', async () => {
    const { post, url, metrics } = await serve('--sim-hang-after-requests 1');
    expect((await post(small)).status).toBe(200);
    const { workTotal } = await metrics();
    await expect(post(small, { signal: AbortSignal.timeout(1000) })).rejects.toThrow();
    expect(await metrics()).toMatchObject({ waiting: 1, workTotal });
    expect((await fetch(`${url}/health`)).status).toBe(200);
  });
});
