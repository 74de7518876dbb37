import { describe, expect, test } from '@jest/globals';
import { shiftOf } from '../../src/search/knobs.js';
import { changesBetween } from '../../src/study/config.js';
import { carrying, DP, EP, historyOf, MEMORY, MOE, runStudy, SEQS, studyOf, TP } from './support.js';

/** What each trial after the baseline changes, where the baseline behaves as given and the others as `rest`. */
function moves(options, baseline, rest = () => carrying(0.5)) {
  const study = studyOf({ ...options, search: { confirm: false, ...options.search } });
  const history = historyOf(study);
  runStudy(history, (plan) => (plan.purpose === 'baseline' ? baseline : rest(plan.config.args)));
  return history.trials
    .slice(1)
    .map(({ config }) => changesBetween(study.baseline, config))
    .map((changes) => Object.fromEntries(changes.map(({ knob, to }) => [knob.replace(/^args\./, ''), to])));
}

const slowTokens = (engine = null) => carrying(8, { engine });
const lateTokens = (engine = null) => carrying(8, { limit: 'ttft', engine });
const SIZES = [1, 2, 4, 8];
const seqs = { args: { [SEQS]: 64 }, space: { [SEQS]: [16, 32, 64, 128, 256] } };
const experts = {
  model: MOE,
  args: { [TP]: 4, [DP]: 2, [EP]: true, [SEQS]: 64 },
  space: { [SEQS]: [32, 64, 128], [TP]: SIZES, [DP]: SIZES, [EP]: [false, true] },
};

describe('the first move', () => {
  test.each([
    ['trades TP for DP on the same GPUs, with EP kept', experts, slowTokens(), { [TP]: 2, [DP]: 4 }],
    ['trades DP for TP when prefill is slow', experts, lateTokens(), { [TP]: 8, [DP]: 1 }],
    [
      'is topology, before batching',
      { ...seqs, space: { ...seqs.space, [TP]: SIZES } },
      slowTokens(),
      { [TP]: 2 },
    ],
    [
      'adds TP when no load passes',
      { args: { [TP]: 2 }, space: { [TP]: SIZES } },
      carrying(1e-6),
      { [TP]: 4 },
    ],
    ['lowers max-num-seqs on TPOT failures', seqs, slowTokens(), { [SEQS]: 32 }],
    ['raises it on queueing', seqs, lateTokens({ running_peak: 64 }), { [SEQS]: 128 }],
    ['raises it on TPOT headroom', seqs, lateTokens(), { [SEQS]: 128 }],
    [
      'skips limits that are never reached',
      { space: seqs.space },
      slowTokens({ running_peak: 40 }),
      { [SEQS]: 32 },
    ],
    [
      'gives a full KV cache more memory',
      { args: { [MEMORY]: 0.9 }, space: { ...seqs.space, [MEMORY]: [0.85, 0.9, 0.95] } },
      lateTokens({ preemptions: 50 }),
      { [MEMORY]: 0.95 },
    ],
    [
      'switches on what the engine needs for it',
      { model: MOE, args: { [TP]: 4 }, space: { [TP]: [4, 8], [EP]: [false, true] } },
      lateTokens(),
      { [TP]: 8, [EP]: true },
    ],
    [
      "speaks llama.cpp's flags",
      { kind: 'llama.cpp', args: { np: 2, c: 65536 }, space: { np: [1, 2, 4] } },
      lateTokens({ running_peak: 2 }),
      { parallel: 4 },
    ],
  ])('%s', (_, options, baseline, expected) => {
    expect(moves(options, baseline)[0]).toEqual(expected);
  });
});

test('a working expert layout is never switched off', () => {
  const tried = moves({ ...experts, search: { max_trials: 50 } }, slowTokens());
  expect(tried.length).toBeGreaterThan(3);
  expect(tried.filter((changes) => EP in changes)).toEqual([]);
});

test('expert parallelism goes off when a crash points at it', () => {
  const options = { ...experts, model: { ...MOE, quantization_block: null } };
  const failure = { launch: 'nccl', message: 'NCCL error in all2all dispatch' };
  expect(moves(options, failure).slice(0, 2)).toContainEqual({ [EP]: false });
});

test('flags and variables that redline knows nothing of are tried', () => {
  const space = { 'attention-backend': ['a', 'b'], 'env.OMP_NUM_THREADS': [1, 4] };
  expect(moves({ args: { 'attention-backend': 'a' }, space }, slowTokens())).toEqual([
    { 'attention-backend': 'b' },
    { 'env.OMP_NUM_THREADS': 1 },
    { 'env.OMP_NUM_THREADS': 4 },
  ]);
});

test("a config equal to the baseline by meaning or by the engine's defaults is not launched", () => {
  const space = { [TP]: [1], [MEMORY]: ['0.90'], 'enable-prefix-caching': [true], [EP]: [true] };
  expect(moves({ model: MOE, args: { [MEMORY]: 0.9 }, space }, slowTokens())).toEqual([]);
});

test('a direction is followed while it wins, and left once it loses', () => {
  const options = { args: { [SEQS]: 256 }, space: { [SEQS]: [8, 16, 32, 64, 128, 256] } };
  const capacity = { 128: 12, 64: 16, 32: 9 };
  const tried = moves(options, slowTokens(), (args) => carrying(capacity[args[SEQS]]));
  expect(tried.map((changes) => changes[SEQS])).toEqual([128, 64, 32]);
});

test('with the top of the range passed, only fewer GPUs can win', () => {
  const options = {
    args: { [TP]: 2 },
    space: { ...seqs.space, [TP]: SIZES },
    search: { sampling_u: [0, 0.5] },
  };
  expect(moves(options, carrying(100), () => carrying(100))).toEqual([{ [TP]: 1 }]);
});

test("a context shorter than the trace's longest request is not tried", () => {
  const options = { space: { 'max-model-len': [4096, 16384] } };
  expect(moves(options, { launch: 'context_too_long' }, () => carrying(8))).toEqual([
    { 'max-model-len': 16384 },
  ]);
});

describe('failures are remembered', () => {
  test('no room for KV leads to more GPUs or memory, and never back', () => {
    const options = { args: { [TP]: 2 }, space: { [TP]: SIZES, [DP]: [1, 2], [MEMORY]: [0.8, 0.92] } };
    const tried = moves(options, { launch: 'no_room_for_kv' }, () => carrying(8));
    expect(tried[0]).toEqual({ [TP]: 4 });
    expect(tried.filter((changes) => !(changes[TP] >= 4))).toEqual([]);
  });

  test('running out of memory under load leads to a lower memory fraction', () => {
    const options = { args: { [MEMORY]: 0.95 }, space: { [MEMORY]: [0.9, 0.95, 0.98] } };
    expect(moves(options, { crash: 'out_of_memory' }, () => carrying(8))).toEqual([{ [MEMORY]: 0.9 }]);
  });

  test('a flag that the engine refused is not tried with other configs', () => {
    const options = { space: { mystery: [true], first: [1], second: [1] } };
    const world = (args) => (args.mystery ? { launch: 'bad_flag' } : carrying(args.second ? 30 : 15));
    const tried = moves(options, slowTokens(), world);
    expect(tried.filter((changes) => changes.mystery)).toHaveLength(1);
    expect(tried.at(-1)).toEqual({ first: 1, second: 1 });
  });

  test('an illegal config is cured only through the flag that the engine names', () => {
    const options = { args: { [TP]: 4, 'max-model-len': 99999 }, space: { [TP]: SIZES, ...seqs.space } };
    const naming = (message) => moves(options, { launch: 'illegal_config', message }, () => carrying(8));
    expect(naming('heads must be divisible by tensor parallel size')[0]).toHaveProperty([TP]);
    expect(naming('max_model_len is greater than the derived one')).toEqual([]);
  });
});

test.each([
  ['vllm', 'args.enable-prefix-caching', true],
  ['sglang', 'args.disable-radix-cache', false],
])('on %s, %s %s turns the prefix cache on', (kind, knob, on) => {
  const shift = (to) => shiftOf(studyOf({ kind }), { knob, from: !to, to });
  expect([shift(on), shift(!on)]).toEqual(['prefix_cache up', 'prefix_cache down']);
});
