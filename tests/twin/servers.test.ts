import { expect, it } from '@jest/globals';
import { studyOf } from '../../bench/twin/world.js';
import { builtInModel } from '../../src/twin/built-in-models.js';
import { serversOf } from '../../src/twin/servers.js';
import { trafficOf } from './fixtures.js';

it.each([
  [
    'vllm',
    { tp: 4, dp: 2, ep: true },
    { copies: 1, deployment: { tp: 4, dp: 2, expertParallel: true, fractionCovers: 'all' } },
  ],
  [
    'sglang',
    { 'tp-size': 8, 'dp-size': 2, 'enable-dp-attention': true, 'max-running-requests': 64 },
    { copies: 1, deployment: { tp: 4, dp: 2, maxSequences: 32, fractionCovers: 'weights_and_kv' } },
  ],
  [
    'sglang',
    { 'tp-size': 4, 'dp-size': 2, 'disable-radix-cache': true },
    { copies: 2, prefixCache: false, deployment: { dp: 1 } },
  ],
  [
    'trtllm',
    { tp_size: 4, enable_attention_dp: true },
    { copies: 1, deployment: { tp: 1, dp: 4, fractionCovers: 'kv' } },
  ],
  [
    'llama.cpp',
    { np: 8, c: 16_384 },
    { fixedKvTokens: 16_384, maxContext: 2048, deployment: { maxSequences: 8 } },
  ],
])('reads %s with %j', (kind, args, expected) => {
  const study = studyOf(builtInModel('moe'), trafficOf(20), { engine: { kind, args } });
  expect(serversOf(study, study.baseline)).toMatchObject([expected]);
});
