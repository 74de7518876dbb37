import { expect, test } from '@jest/globals';
import { launchPlans, shellCommand } from '../../src/engines/command.js';
import {
  baselineOf,
  canonicalKnobs,
  canonicalSpace,
  effectiveValue,
  gpuNeeds,
  illegalReasons,
} from '../../src/engines/config.js';
import { parseMetrics } from '../../src/engines/prometheus.js';
import { vllm } from '../../src/engines/vllm/index.js';
import { BLOCK_FP8_MOE, DENSE, setting, specFor, TRAFFIC } from './fixtures.js';

const config = (args) => baselineOf(specFor('vllm', { args }));

test('writes flags as vLLM parses them', () => {
  const spec = specFor('vllm', {
    args: {
      '-tp': '4',
      dp: 2,
      '-ep': true,
      enforce_eager: false,
      'no-enable-prefix-caching': true,
      'max-model-len': '32K',
      'served-model-name': ['a', 'b'],
      '-cc.use_inductor': false,
    },
  });
  expect(shellCommand(spec, baselineOf(spec))).toBe(
    'VLLM_ENGINE_READY_TIMEOUT_S=3600 VLLM_NO_USAGE_STATS=1 vllm serve /models/m --tensor-parallel-size 4 ' +
      '--data-parallel-size 2 --enable-expert-parallel --no-enable-prefix-caching --max-model-len 32768 ' +
      '--served-model-name a b --compilation-config.use_inductor false --host 127.0.0.1 ' +
      '--enable-prompt-tokens-details',
  );
  expect(vllm.servedName(baselineOf(spec).args, 'm')).toBe('a');
  expect(gpuNeeds('vllm', baselineOf(spec), setting())).toEqual([{ role: 'server', gpus: 8 }]);
});

test('short knobs become full ones', () => {
  expect(canonicalKnobs('vllm', { tp: 2, 'decode.args.max_num_seqs': '8', 'env.A_B': 1 })).toEqual({
    'args.tensor-parallel-size': 2,
    'decode.args.max-num-seqs': 8,
    'env.A_B': 1,
  });
  expect(canonicalSpace('vllm', { tp: [1, '2'], tensor_parallel_size: [2, 4] })).toEqual({
    'args.tensor-parallel-size': [1, 2, 4],
  });
});

test.each([
  ['NVIDIA H100', 81559, {}, 1024],
  ['NVIDIA A100-SXM4-80GB', 81920, {}, 256],
  ['NVIDIA L4', 23034, {}, 256],
  ['NVIDIA H100', 81559, { 'max-num-batched-tokens': 512 }, 512],
])('max-num-seqs on %s (%d MiB) with %j defaults to %d', (gpu_kind, gpu_memory_mib, args, seqs) => {
  const where = setting({ hardware: { gpu_kind, gpu_memory_mib, gpus: 1 } });
  expect(effectiveValue('vllm', config(args), 'args.max-num-seqs', where)).toBe(seqs);
});

test.each([
  [{ tp: 3 }, DENSE, /32 attention heads/],
  [{ tp: 6 }, { ...DENSE, attention_heads: 48 }, /8 KV heads/],
  [{ tp: 8, dp: 2 }, DENSE, /needs 16 GPUs/],
  [{ ep: true }, DENSE, /mixture-of-experts/],
  [{ tp: 4, dp: 2 }, BLOCK_FP8_MOE, /quantization blocks/],
  [{ 'max-num-seqs': 512, 'max-num-batched-tokens': 256 }, DENSE, /is below/],
  [{ 'enable-chunked-prefill': false, 'max-num-batched-tokens': 2048 }, DENSE, /chunked prefill/],
  [{ 'gpu-memory-utilization': 90 }, null, /at most 1/],
])('%j is illegal', (args, model, reason) => {
  expect(illegalReasons('vllm', config(args), setting({ model }))).toEqual([expect.stringMatching(reason)]);
});

test.each([{ tp: 4, dp: 2, ep: true }, { tp: 2, dp: 4, ep: true }, { tp: 8, ep: true }, { tp: 4 }])(
  '%j is legal for a block-quantized mixture of experts',
  (args) => expect(illegalReasons('vllm', config(args), setting({ model: BLOCK_FP8_MOE }))).toEqual([]),
);

test('the default space keeps to the GPUs and the model', () => {
  const dense = vllm.defaultSpace(
    {},
    setting({ model: { ...DENSE, attention_heads: 28, kv_heads: 4 } }),
    TRAFFIC,
  );
  expect(dense['args.tensor-parallel-size']).toEqual([1, 2, 4]);
  expect(dense['args.enable-expert-parallel']).toBeUndefined();
  const moe = vllm.defaultSpace({ 'max-num-seqs': 48 }, setting({ model: BLOCK_FP8_MOE }), TRAFFIC);
  expect(moe['args.enable-expert-parallel']).toEqual([false, true]);
  expect(moe['args.max-num-seqs']).toEqual([16, 32, 48, 64, 128, 256, 512]);
  const one = vllm.defaultSpace({}, setting({ hardware: { ...setting().hardware, gpus: 1 } }), TRAFFIC);
  expect(Object.keys(one).join()).not.toMatch(/parallel/);
});

test('sim is told the model and the mode, and the command to deploy computes its prompts', () => {
  const rest = { model: { id: 'm', config: '/c.json' }, trace: { path: '/t', request_mode: 'decode_only' } };
  const spec = specFor('sim', {}, rest);
  expect(launchPlans(spec, baselineOf(spec))[0].argv.join(' ')).toMatch(
    /^redline-sim m --sim-model-config \/c.json .*DecodeBenchConnector/,
  );
  expect(shellCommand(spec, baselineOf(spec))).not.toContain('DecodeBenchConnector');
});

test('sums counts over ranks and keeps the fullest cache', () => {
  const text = [0, 1]
    .flatMap((rank) =>
      Object.entries({
        num_requests_running: 3 + rank,
        num_requests_waiting: 1,
        gpu_cache_usage_perc: 0.5 / (rank + 1),
        num_preemptions_total: 2,
        generation_tokens_total: 50,
        request_queue_time_seconds_sum: 1.5,
        request_queue_time_seconds_count: 10,
      }).map(([name, value]) => `vllm:${name}{engine="${rank}"} ${value}`),
    )
    .join('\n');
  expect(vllm.metrics.read(parseMetrics(text))).toEqual({
    running: 7,
    runningPerRank: 4,
    waiting: 2,
    kvUsage: 0.5,
    preemptionsTotal: 4,
    workTotal: 100,
    queueTime: { sumS: 3, count: 20 },
    prefillTime: null,
  });
});

test('reads its version and its KV capacity', () => {
  expect(vllm.version.read('INFO 01-02 platform cuda 12.8\n0.11.0')).toEqual({
    version: '0.11.0',
    commit: null,
  });
  expect(vllm.version.read('0.11.1.dev5+gd29f7f5c9')?.commit).toBe('d29f7f5c9');
  expect(vllm.kvCapacityTokens('INFO GPU KV cache size: 1,234,560 tokens')).toBe(1234560);
});
