import { expect, test } from '@jest/globals';
import { alteredFlags } from '../../src/engines/alterations.js';
import { launchPlans, shellCommand } from '../../src/engines/command.js';
import { baselineOf, canonicalArgs, illegalReasons } from '../../src/engines/config.js';
import { parseMetrics } from '../../src/engines/prometheus.js';
import { sglang } from '../../src/engines/sglang/index.js';
import { BLOCK_FP8_MOE, setting, specFor } from './fixtures.js';

const where = setting({ model: BLOCK_FP8_MOE });
const limits = { 'max-running-requests': 256, 'chunked-prefill-size': 8192 };

test.each([
  [
    { tp: 4, dp: 2 },
    { tp: 4, dp: 2, expertGpus: 4, ep: 1, maxSequences: 256, maxBatchedTokens: 8192 },
  ],
  [
    { tp: 8, dp: 2, enable_dp_attention: true, ep: 8 },
    { tp: 4, dp: 2, expertGpus: 8, ep: 8, maxSequences: 128, maxBatchedTokens: 4096 },
  ],
  [
    { tp: 8, 'attn-dp-size': 2, 'moe-a2a-backend': 'deepep' },
    { tp: 4, dp: 2, ep: 8, maxSequences: 128 },
  ],
])('%j takes 8 GPUs', (typed, layout) => {
  const args = canonicalArgs('sglang', { ...typed, ...limits });
  expect([sglang.gpus(args, where), sglang.illegal(args, where)]).toEqual([8, []]);
  expect(sglang.layout(args, where)).toMatchObject(layout);
});

test.each([
  [{ tp: 8 }, /cannot be cut over 8 GPUs.*set ep-size/],
  [{ tp: 4, dp: 3, 'enable-dp-attention': true }, /3 attention ranks do not divide tp-size 4/],
  [{ tp: 2, ep: 4 }, /ep-size 4 does not divide/],
  [{ 'chunked-prefill-size': 1000, 'page-size': 64 }, /no multiple of page-size/],
])('refuses %j', (args, reason) => {
  expect(illegalReasons('sglang', baselineOf(specFor('sglang', { args })), where).join()).toMatch(reason);
});

test('decode_only fakes the transfer, but not in the command to deploy', () => {
  const spec = specFor('sglang', {}, { trace: { path: '/t', request_mode: 'decode_only' } });
  expect(launchPlans(spec, baselineOf(spec))[0].argv.join(' ')).toContain(
    '--disaggregation-mode decode --disaggregation-transfer-backend fake',
  );
  expect(shellCommand(spec, baselineOf(spec))).not.toContain('disaggregation');
});

test('the router learns the bootstrap port of each prefill worker', () => {
  const spec = specFor('sglang', { args: { tp: 2 }, roles: { prefill: {}, decode: {} } });
  const [prefill, , router] = launchPlans(spec, baselineOf(spec)).map(({ argv }) => argv.join(' '));
  expect(prefill).toContain('--disaggregation-mode prefill --disaggregation-bootstrap-port 5600');
  expect(router).toContain('--prefill http://127.0.0.1:8001 5600 --decode http://127.0.0.1:8002');
  expect(router).not.toContain('tp-size');
});

test('counts a gauge once for each data-parallel rank, and every queue', () => {
  const text = `sglang:num_running_reqs{dp_rank="0",tp_rank="0"} 5
sglang:num_running_reqs{dp_rank="0",tp_rank="1"} 5
sglang:num_running_reqs{dp_rank="1",tp_rank="2"} 2
sglang_num_queue_reqs{dp_rank="0"} 1
sglang:num_decode_prealloc_queue_reqs{dp_rank="0"} 3`;
  expect(sglang.metrics.read(parseMetrics(text))).toMatchObject({
    running: 7,
    runningPerRank: 5,
    waiting: 4,
  });
});

test('tells what the engine changed or dropped, and no secret', () => {
  const given = {
    'hicache-size': 16,
    'page-size': 64,
    'max-running-requests': 512,
    'tool-server': 'x',
    dtype: 'auto',
    'api-key': 'a',
    'tp-size': 2,
  };
  const info = {
    hicache_size: 1,
    page_size: 64,
    max_running_requests: 512,
    tool_server: null,
    dtype: 'bfloat16',
    api_key: 'b',
    internal_states: [{ effective_max_running_requests_per_dp: 48 }],
  };
  expect(alteredFlags(sglang, given, sglang.readBack.pages['/server_info'](JSON.stringify(info)))).toEqual([
    { flag: 'hicache-size', asked: 16, effective: 1 },
    { flag: 'max-running-requests', asked: 512, effective: 48 },
    { flag: 'tool-server', asked: 'x', effective: null },
  ]);
});
