import { readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { modelShapeOf } from '../../src/spec/model-shape.js';
import { sum } from '../../src/support/numbers.js';
import { builtInModel } from '../../src/twin/built-in-models.js';
import { gpuFigures } from '../../src/twin/gpus.js';
import { kvBytesPerToken, kvCost, memoryPlan, parameters, weightBytes } from '../../src/twin/memory.js';
import { dataFile, describeWithData } from '../support/files.js';
import { deployment } from './fixtures.js';

const model = (name) =>
  modelShapeOf(JSON.parse(readFileSync(dataFile(`models/${name}_config.json`), 'utf8')));

describeWithData('memory of published models', () => {
  it.each([
    ['meta-llama--Meta-Llama-3.1-8B', 8.03, 131_072],
    ['Qwen--Qwen3-32B', 32.76, 262_144],
    ['Qwen--Qwen3-235B-A22B', 235.09, 192_512],
    ['deepseek-ai--DeepSeek-V3', 671.03, 70_272],
    ['openai--gpt-oss-120b', 116.79, 73_728],
  ])('%s has %d billion parameters and %d bytes of KV a token', (name, billions, kvBytes) => {
    expect(sum(Object.values(parameters(model(name)))) / 1e9).toBeCloseTo(billions, 2);
    expect(kvBytesPerToken(model(name))).toBe(kvBytes);
    expect(kvBytesPerToken(model(name), 1)).toBe(kvBytes / 2);
  });

  it('counts only the full-attention layers of a hybrid, and its state for each request', () => {
    expect(kvBytesPerToken(model('Qwen--Qwen3-Next-80B-A3B'))).toBe(12 * 2 * 2 * 256 * 2);
    expect(kvCost(model('Qwen--Qwen3.5-35B-A3B'), deployment())).toEqual({
      bytesPerToken: 10 * 2 * 2 * 256 * 2,
      bytesPerSequence: 30 * 32 * 128 * 128 * 4,
    });
  });

  it('keeps only the window of a sliding layer', () => {
    expect(kvCost(model('openai--gpt-oss-120b'), deployment())).toEqual({
      bytesPerToken: 73_728 / 2,
      bytesPerSequence: (128 * 73_728) / 2,
    });
  });

  it('has no figure for a cache that fits no rule', () => {
    expect(kvBytesPerToken(model('deepseek-ai--DeepSeek-V4-Pro'))).toBeNull();
    expect(memoryPlan(model('deepseek-ai--DeepSeek-V4-Pro'), deployment(), 81_920)).toBeNull();
  });

  it('stops splitting the cache at one KV head a GPU, and never splits a latent one', () => {
    const perGpu = (name, tp) => kvCost(model(name), deployment({ tp })).bytesPerToken;
    expect([2, 4, 8].map((tp) => perGpu('Qwen--Qwen3-235B-A22B', tp))).toEqual([96_256, 48_128, 48_128]);
    expect([1, 8].map((tp) => perGpu('deepseek-ai--DeepSeek-V3', tp))).toEqual([70_272, 70_272]);
  });

  it('sizes quantized weights', () => {
    expect(weightBytes(model('Qwen--Qwen3-235B-A22B-FP8')) / 1e9).toBeCloseTo(236.3, 0);
    expect(weightBytes(model('openai--gpt-oss-120b')) / 1e9).toBeCloseTo(65.1, 0);
  });

  it('finds no room for a 70B model on one 80 GiB GPU, and room on four', () => {
    const plan = (tp) => memoryPlan(model('meta-llama--Meta-Llama-3.1-70B'), deployment({ tp }), 81_920);
    expect(plan(1).kvTokens).toBe(0);
    expect(plan(4).kvTokens).toBeGreaterThan(400_000);
    expect(plan(4).kvTokens).toBeLessThan(530_000);
  });
});

describe('a layout', () => {
  const [dense, moe] = [builtInModel('dense'), builtInModel('moe')];

  it('copies a dense model over DP, and divides it over TP and PP', () => {
    expect(weightBytes(dense, deployment({ dp: 4 }))).toBe(weightBytes(dense));
    expect(weightBytes(dense, deployment({ tp: 4 }))).toBe(weightBytes(dense) / 4);
    expect(weightBytes(dense, deployment({ pp: 2 }))).toBe(weightBytes(dense) / 2);
    expect(kvCost(dense, deployment({ tp: 2, pp: 2 })).bytesPerToken).toBe(kvBytesPerToken(dense) / 4);
  });

  it('spreads experts over TP and DP, rounding whole experts up', () => {
    const share = (layout) => parameters(moe, deployment(layout)).experts / parameters(moe).experts;
    expect(share({ tp: 2, dp: 4 })).toBe(1 / 8);
    expect(share({ dp: 3, expertParallel: true })).toBe(43 / 128);
  });

  it('has less cache with a larger batch or a smaller fraction', () => {
    const tokens = (changes) => memoryPlan(dense, deployment(changes), 81_920).kvTokens;
    expect(tokens({ maxBatchedTokens: 32_768 })).toBeLessThan(tokens({}));
    expect(tokens({}) - tokens({ memoryFraction: 0.82 })).toBe(65_536);
  });
});

describe('gpuFigures', () => {
  it.each([
    ['NVIDIA H100 80GB HBM3', 3350],
    ['NVIDIA H100 PCIe', 2000],
    ['NVIDIA H200', 4800],
    ['NVIDIA H20', 4000],
    ['NVIDIA A100-SXM4-80GB', 2039],
    ['NVIDIA GB300', 8000],
    ['sim', 3350],
    ['NVIDIA A100-SXM4-40GB', undefined],
    ['NVIDIA H100 NVL', undefined],
    ['cpu', undefined],
  ])('gives %s a bandwidth of %s', (name, bandwidth) => {
    expect(gpuFigures(name)?.memoryGbPerS).toBe(bandwidth);
  });
});
