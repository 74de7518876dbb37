import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { studyOf } from '../../bench/twin/world.js';
import { withKnobs } from '../../src/study/config.js';
import { builtInModel } from '../../src/twin/built-in-models.js';
import { fitsMemory, memoryProblems } from '../../src/twin/feasibility.js';
import { memoryPlan } from '../../src/twin/memory.js';
import { deployment, trafficOf } from './fixtures.js';

const [MEMORY, CONTEXT] = ['gpu-memory-utilization', 'max-model-len'];
const DENSE = builtInModel('dense');

/** 15 GiB of weights and 128 KiB a token, on GPUs of 40 GiB. */
function study(args, { model = DENSE, input = 1500, kind = 'vllm' } = {}) {
  const made = studyOf(model, trafficOf(20, { input }), { engine: { kind, args }, slo: { tpot_ms: 40 } });
  return { ...made, hardware: { gpu_kind: 'Some GPU', gpu_memory_mib: 40_960, gpus: 8 } };
}

function problems(args, options, trials = []) {
  const made = study(args, options);
  return memoryProblems(made, made.baseline, trials);
}

const launched = (args, kv_capacity_tokens) => ({
  id: 3,
  config: study(args).baseline,
  origin: null,
  launch: { kv_capacity_tokens },
});

describe('memoryProblems', () => {
  it('rules out a context of 256,000 at 0.95 where 100,000 at 0.90 works', () => {
    expect(problems({ [CONTEXT]: 100_000, [MEMORY]: 0.9 })).toEqual([]);
    const [problem] = problems({ [CONTEXT]: 256_000, [MEMORY]: 0.95 });
    expect(problem.kind).toBe('start');
    expect(problem.message).toMatch(
      /256,000 tokens x 128 KiB = 31\.3 GiB.*0\.95 x 40\.0 GiB - 15\.0 GiB of weights/,
    );
    expect(problem.fix).toMatch(/^set max-model-len to 1\d{5}, or tensor-parallel-size to 2/);
  });

  it('offers only fixes that work', () => {
    fc.assert(
      fc.property(
        fc.integer({ min: 4000, max: 262_144 }),
        fc.integer({ min: 5, max: 99 }),
        (context, percent) => {
          const made = study({ [CONTEXT]: context, [MEMORY]: percent / 100 });
          const found = memoryProblems(made, made.baseline, []);
          expect(fitsMemory(made, made.baseline)).toBe(found.length === 0);
          for (const [, flag, value] of found[0]?.fix.matchAll(/([\w-]+) to ([\d.]+)/g) ?? []) {
            expect(fitsMemory(made, withKnobs(made.baseline, { [`args.${flag}`]: Number(value) }))).toBe(
              true,
            );
          }
        },
      ),
      { seed: 1 },
    );
  });

  it('gives a near miss the benefit of the doubt', () => {
    const { kvTokens } = memoryPlan(DENSE, deployment(), 40_960);
    expect(problems({ [CONTEXT]: Math.round(1.05 * kvTokens) })).toEqual([]);
  });

  it("says where the trace's longest request does not fit a context that is fitted to memory", () => {
    const [problem] = problems({ [CONTEXT]: 'auto', [MEMORY]: 0.5 }, { input: 50_000 });
    expect(problem).toMatchObject({ kind: 'request', message: expect.stringContaining('longest request') });
  });

  it('follows the capacity that a launch reported, either way', () => {
    const small = { [CONTEXT]: 8000 };
    expect(problems({ [CONTEXT]: 150_000 })).toEqual([]);
    expect(problems({ [CONTEXT]: 150_000 }, {}, [launched(small, 100_000)])[0].message).toContain('trial 3');
    expect(problems({ [CONTEXT]: 256_000 }, {}, [launched(small, 260_000)])).toEqual([]);
  });

  it.each([
    ['an unknown model', {}, { model: null }],
    ['an unknown architecture', {}, { model: { ...DENSE, cache: null } }],
    ['weights that are quantized as they load', { quantization: 'fp8' }, {}],
    ['weights that are offloaded', { 'cpu-offload-gb': 10 }, {}],
    ['an engine with no memory fraction', { 'ctx-size': 1e7 }, { kind: 'llama.cpp' }],
  ])('rules out nothing for %s', (_, args, options) => {
    expect(problems({ [MEMORY]: 0.1, ...args }, options)).toEqual([]);
  });
});

it("takes each engine's memory fraction for what it covers", () => {
  const kvGib = (fractionCovers) => {
    const { kvBytes, workingBytes } = memoryPlan(
      DENSE,
      deployment({ memoryFraction: 0.5, fractionCovers }),
      81_920,
    );
    return { kv: kvBytes / 2 ** 30, working: workingBytes / 2 ** 30 };
  };
  const { working } = kvGib('all');
  expect(kvGib('all').kv).toBeCloseTo(40 - 15 - working, 1);
  expect(kvGib('weights_and_kv').kv).toBeCloseTo(40 - 15, 1);
  expect(kvGib('kv').kv).toBeCloseTo((80 - 15 - working) / 2, 1);
});
