import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { launchPlans, shellCommand } from '../../src/engines/command.js';
import { baselineOf, contextOf } from '../../src/engines/config.js';
import { trtllm } from '../../src/engines/trtllm/index.js';
import { writeOptions } from '../../src/host/engine/flag-files.js';
import { scratchFile } from '../support/files.js';
import { setting, specFor } from './fixtures.js';

const plansOf = (spec) => launchPlans(spec, baselineOf(spec));

test("a role changes one nested option, and the file holds all of them over the user's own", async () => {
  const config = scratchFile(
    'own.yaml',
    'stream_interval: 20\nkv_cache_config: { max_tokens: 9, dtype: auto }\n',
  );
  const args = {
    tp_size: 4,
    config,
    cuda_graph_config: null,
    kv_cache_config: { free_gpu_memory_fraction: 0.8, dtype: 'fp8' },
  };
  const decode = { args: { kv_cache_free_gpu_memory_fraction: 0.5 } };
  const [, decoder, router] = plansOf(specFor('trtllm', { args, roles: { prefill: {}, decode } }));
  expect(decoder.argv.join(' ')).toContain('--tp_size 4 --kv_cache_free_gpu_memory_fraction 0.5');
  const path = scratchFile('options.yaml', '');
  await writeOptions({ ...decoder.options, path });
  expect(parse(readFileSync(path, 'utf8'))).toMatchObject({
    tensor_parallel_size: 4,
    stream_interval: 20,
    cuda_graph_config: null,
    kv_cache_config: { max_tokens: 9, free_gpu_memory_fraction: 0.5, dtype: 'fp8' },
  });
  expect(router.options.data).toMatchObject({
    context_servers: { num_instances: 1, urls: ['127.0.0.1:8001'] },
    generation_servers: { num_instances: 1, urls: ['127.0.0.1:8002'] },
  });
});

test('decode_only runs behind a router with no context server; what is deployed does not', () => {
  const spec = specFor('trtllm', {}, { trace: { path: '/t', request_mode: 'decode_only' } });
  const plans = plansOf(spec);
  expect(plans.map(({ env }) => env.TRTLLM_DISAGG_BENCHMARK_GEN_ONLY)).toEqual(['1', '1']);
  expect(plans[1].options.data.context_servers.num_instances).toBe(0);
  expect(shellCommand(spec, baselineOf(spec))).not.toMatch(/GEN_ONLY|disaggregated|transceiver/);
});

test('attention DP makes each GPU a rank, and a prompt must fit one step unless prefill is chunked', () => {
  const args = { 'tensor-parallel-size': 8, 'enable-attention-dp': true, 'max-num-tokens': 2048 };
  expect(trtllm.layout(args, setting())).toMatchObject({ tp: 1, dp: 8, expertGpus: 8 });
  expect(trtllm.contextTokens(args, setting())).toBe(2048);
  expect(trtllm.contextTokens({ ...args, 'enable-chunked-prefill': true }, setting())).toBe(8192);
});

test.each([
  ['trtllm', { roles: { prefill: { args: { max_num_tokens: 1024 } }, decode: {} } }, 1024],
  ['trtllm', { roles: { prefill: {}, decode: { args: { max_num_tokens: 1024 } } } }, 8192],
  ['trtllm', { roles: { prefill: {}, decode: { args: { max_seq_len: 4096 } } } }, 4096],
  ['trtllm-dynamo', { args: { max_num_tokens: 16384 } }, 16384],
])('the context of %s with %j is that of its tightest worker', (kind, engine, tokens) => {
  const spec = specFor(kind, engine);
  expect(contextOf(kind, baselineOf(spec), setting({ spec, model: null }))).toBe(tokens);
});
