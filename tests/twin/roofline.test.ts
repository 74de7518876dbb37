import { readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { modelShapeOf } from '../../src/spec/model-shape.js';
import { builtInModel } from '../../src/twin/built-in-models.js';
import { rooflineEngine } from '../../src/twin/engine.js';
import { SIM_GPU } from '../../src/twin/gpus.js';
import { PRIOR } from '../../src/twin/roofline.js';
import { dataFile, describeWithData } from '../support/files.js';
import { deployment } from './fixtures.js';

const [dense, moe] = [builtInModel('dense'), builtInModel('moe')];
const lawOf = (model, changes = {}, coefficients = PRIOR) =>
  rooflineEngine({ model, gpu: SIM_GPU, deployment: deployment(changes), coefficients }).law;
const decode = (decodes, context = 1000) => ({
  decodes,
  prefillTokens: 0,
  contextTokens: decodes * context,
  prefillPairs: 0,
});
const prefill = (tokens) => ({
  decodes: 0,
  prefillTokens: tokens,
  contextTokens: 0,
  prefillPairs: tokens ** 2 / 2,
});

describe('the roofline law', () => {
  it('makes a batch of decodes cost little more than one', () => {
    expect(lawOf(dense)([decode(32)]) / lawOf(dense)([decode(1)])).toBeLessThan(1.4);
  });

  it('is linear in the context, as the simulator takes it to be', () => {
    const [short, middle, long] = [1000, 5000, 9000].map((context) => lawOf(moe)([decode(40, context)]));
    expect(long).toBeGreaterThan(short);
    expect(middle).toBeCloseTo((short + long) / 2, 9);
  });

  it.each([decode(64), prefill(4096)])('gives TP less than its share of speed', (batch) => {
    const speedUp = lawOf(dense)([batch]) / lawOf(dense, { tp: 4 })([batch]);
    expect(speedUp).toBeGreaterThan(2);
    expect(speedUp).toBeLessThan(3.5);
  });

  it('gives a pipeline throughput, but no faster single prompt', () => {
    expect(lawOf(dense, { pp: 2 })([prefill(2000)])).toBeGreaterThan(lawOf(dense)([prefill(2000)]));
    expect(lawOf(dense, { pp: 2 })([prefill(16_384)])).toBeLessThan(0.6 * lawOf(dense)([prefill(16_384)]));
  });

  it('reads only the experts that a batch touches', () => {
    const ms = (decodes) => lawOf(moe)([decode(decodes, 1)]);
    expect(ms(32) - ms(1)).toBeGreaterThan(3 * (ms(96) - ms(65)));
  });

  it('prefers whole experts to thin slices for a large batch', () => {
    const ms = (expertParallel) => lawOf(moe, { tp: 8, expertParallel })([prefill(8192)]);
    expect(ms(true)).toBeLessThan(ms(false));
  });

  it('is scaled as a whole by its coefficients together, and in part by each', () => {
    const ms = (scale) =>
      lawOf(
        moe,
        { tp: 2 },
        { ...PRIOR, ...scale },
      )([{ ...decode(8), prefillTokens: 200, prefillPairs: 20_000 }]);
    const doubled = Object.keys(PRIOR).map((name) => ({ [name]: 2 }));
    expect(ms(Object.assign({}, ...doubled))).toBeCloseTo(2 * ms({}), 9);
    for (const scale of doubled) expect(ms(scale)).toBeGreaterThan(ms({}));
  });
});

describeWithData('the unfitted law against published measurements on an H100', () => {
  it.each([
    [2, 8, 15.9],
    [2, 64, 26.1],
    [4, 64, 17.3],
  ])('is within 25%% for Qwen3-32B at TP %d with %d requests of 1024 in and out', (tp, requests, tpotMs) => {
    const model = modelShapeOf(
      JSON.parse(readFileSync(dataFile('models/Qwen--Qwen3-32B_config.json'), 'utf8')),
    );
    const law = lawOf(model, { tp });
    // Each reply of 1024 steps sees every other request's prompt go by once.
    const predictedMs = law([decode(requests, 1536)]) + (requests * law([prefill(1024)])) / 1024;
    expect(Math.abs(predictedMs / tpotMs - 1)).toBeLessThan(0.25);
  });
});
