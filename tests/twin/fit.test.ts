import { describe, expect, it } from '@jest/globals';
import { simulatedTrial, studyOf } from '../../bench/twin/world.js';
import { withKnobs } from '../../src/study/config.js';
import { builtInModel } from '../../src/twin/built-in-models.js';
import { fitTwin } from '../../src/twin/fit.js';
import { PRIOR } from '../../src/twin/roofline.js';
import { sketchOf } from '../../src/twin/sketch.js';
import { trafficOf } from './fixtures.js';

const window = trafficOf(1000);
const traffic = [sketchOf(window)];
const spec = { engine: { kind: 'vllm' }, slo: { ttft_ms: 1500, tpot_ms: 40 }, search: { max_probes: 10 } };
const study = studyOf(builtInModel('dense'), window, spec);
const config = (args) =>
  withKnobs(
    study.baseline,
    Object.fromEntries(Object.entries(args).map(([flag, value]) => [`args.${flag}`, value])),
  );
const [TP, SEQS] = ['tensor-parallel-size', 'max-num-seqs'];

const SLOWER = { compute: 1.7, eager: 1.5, weights: 1.3, kv: 1.5, overhead: 2 };
const measured = (args, truth = SLOWER) => simulatedTrial(study, window, config(args), truth);
const trials = [measured({}), measured({ [SEQS]: 16 })];
const errorOn = (twin, { config, score }) =>
  Math.abs(twin.predict(config).request_rate_per_gpu / score.request_rate_per_gpu - 1);

describe('fitTwin', () => {
  it('learns from two trials what a third config carries', () => {
    const third = measured({ 'max-num-batched-tokens': 1024, [SEQS]: 64 });
    const twin = fitTwin(study, trials, traffic);
    expect(errorOn(fitTwin(study, [], traffic), third)).toBeGreaterThan(0.4);
    expect(errorOn(twin, third)).toBeLessThan(0.12);
    expect(twin.misfit).toBeLessThan(0.05);
  });

  it('learns from a failed probe that was stopped early', () => {
    const [trial] = trials;
    const probes = trial.probes.filter(({ ended }) => ended === 'stopped_early').slice(0, 1);
    expect(probes).toHaveLength(1);
    expect(errorOn(fitTwin(study, [{ ...trial, probes, score: null }], traffic), trial)).toBeLessThan(0.2);
  });

  it('shows a large misfit where launches contradict each other', () => {
    const everything = Object.fromEntries(Object.keys(PRIOR).map((name) => [name, 0.6]));
    expect(fitTwin(study, [trials[0], measured({}, everything)], traffic).misfit).toBeGreaterThan(0.2);
  });

  it('fits an unknown model on an unknown device from its probes alone', () => {
    const slowSpec = { ...spec, slo: { ttft_ms: 30_000, tpot_ms: 1500 }, trace: { time_scale: 0.025 } };
    const known = studyOf(builtInModel('moe'), window, slowSpec);
    const truth = Object.fromEntries(Object.keys(PRIOR).map((name) => [name, 60]));
    const [first, second, third] = [8, 64, 16].map((seqs) =>
      simulatedTrial(known, window, config({ [SEQS]: seqs }), truth),
    );
    const unknown = { ...known, model: null, hardware: { gpu_kind: 'cpu', gpu_memory_mib: null, gpus: 1 } };
    expect(fitTwin(unknown, [], traffic)).toBeNull();
    expect(errorOn(fitTwin(unknown, [first, second], traffic), third)).toBeLessThan(0.25);
  });

  it('gives the same answers whatever it was asked before, and from stored data', () => {
    const configs = [8, 64, 256, 1024].map((seqs) => config({ [SEQS]: seqs }));
    const twin = fitTwin(study, trials, traffic);
    const again = fitTwin(...JSON.parse(JSON.stringify([study, trials, traffic])));
    expect(
      configs
        .toReversed()
        .map((one) => again.predict(one))
        .reverse(),
    ).toEqual(configs.map((one) => twin.predict(one)));
  });

  it('takes the size of the cache from a launch', () => {
    const launch = { host: '', processes: [], ready_s: 1, kv_capacity_tokens: 8000 };
    const [roomy, cramped] = [null, launch].map((one) =>
      fitTwin(study, [{ ...trials[0], probes: [], launch: one }], traffic).predict(study.baseline),
    );
    expect(cramped.bottleneck).toBe('kv_memory');
    expect(cramped.sampling_u).toBeLessThan(roomy.sampling_u / 2);
  });

  it('has nothing to say with no limit to meet', () => {
    expect(fitTwin(studyOf(study.model, window, { ...spec, slo: {} }), [], traffic)).toBeNull();
  });
});

describe('a twin', () => {
  const twin = fitTwin(study, trials, traffic);

  it('names the bottleneck, and screens configs in about the order that it predicts', () => {
    const configs = [4, 16, 256].map((seqs) => config({ [SEQS]: seqs }));
    const predictions = configs.map((one) => twin.predict(one));
    expect(predictions.map(({ bottleneck }) => bottleneck)).toEqual([
      'admission',
      'admission',
      'decode_tpot',
    ]);
    configs.forEach((one, i) => {
      expect(Math.abs(Math.log(twin.screen(one) / predictions[i].request_rate_per_gpu))).toBeLessThan(0.4);
    });
  });

  it('says what it cannot see', () => {
    const eager = withKnobs(config({ 'enforce-eager': true, [SEQS]: 1024 }), { 'env.X': 1 });
    expect(twin.viewOf(eager)).toBe(twin.viewOf(study.baseline));
    expect(twin.viewOf(config({ 'kv-cache-dtype': 'fp8' }))).not.toBe(twin.viewOf(study.baseline));
    expect(twin.unmodelled(study.baseline, eager)).toEqual(['args.enforce-eager', 'env.X']);
  });

  it('doubts a TP size that it has not measured', () => {
    const [near, far] = [config({ [SEQS]: 64 }), config({ [TP]: 4 })];
    expect([twin.unmeasured(near), twin.unmeasured(far)]).toEqual([[], ['tensor_parallel']]);
    expect(twin.doubt(far)).toBeGreaterThan(2 * twin.doubt(near));
  });

  it('predicts nothing for a config with no room for a cache', () => {
    expect(twin.predict(config({ 'gpu-memory-utilization': 0.1 }))).toBeNull();
  });

  it('finds the better ratio of prefill to decode replicas', () => {
    const split = (prefill, decode, decodeArgs = {}) => ({
      ...study.baseline,
      roles: {
        prefill: { replicas: prefill, args: {}, env: {} },
        decode: { replicas: decode, args: decodeArgs, env: {} },
      },
    });
    const [more, fewer] = [twin.predict(split(3, 1)), twin.predict(split(1, 3))];
    expect(fewer.bottleneck).toBe('ttft_prefill');
    expect(more.request_rate_per_gpu).toBeGreaterThan(2 * fewer.request_rate_per_gpu);
    expect(twin.predict(split(3, 1, { [SEQS]: 8 })).bottleneck).toBe('admission');
  });
});
