import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { illegalReasons } from '../../src/engines/config.js';
import { answer } from '../../src/search/answer.js';
import { configKey } from '../../src/search/knobs.js';
import { baselinePlan, manualPlan } from '../../src/search/plans.js';
import { propose } from '../../src/search/propose.js';
import { changesBetween } from '../../src/study/config.js';
import { newTrial } from '../../src/study/trial.js';
import { unitHash } from '../../src/support/random.js';
import {
  add,
  carrying,
  configOf,
  DENSE,
  DP,
  EP,
  historyOf,
  lateClient,
  MEMORY,
  MOE,
  runStudy,
  runTrial,
  SEQS,
  studyOf,
  TP,
} from './support.js';

const SPACE = { [TP]: [1, 2, 4], [SEQS]: [32, 64, 128], mystery: ['a', 'b'] };
const start = (search = {}, options = {}) =>
  historyOf(studyOf({ args: { [TP]: 2, [SEQS]: 64 }, space: SPACE, search, ...options }));
const baselineWins = (plan) => carrying(plan.purpose === 'search' ? 1 : 8);
const purposes = (history) => history.trials.map((trial) => trial.purpose);
const origin = (differs = []) => ({ study: 'earlier', trial: 1, measured_at: '', differs, note: null });

function launch(history) {
  const decision = propose(history);
  if (decision.kind === 'launch')
    history.trials.push(newTrial(history.trials.length + 1, decision.plan, new Date(0)));
  return decision;
}

describe('the baseline', () => {
  test('goes first and alone, and the search waits for it', () => {
    const history = start();
    expect(launch(history).plan).toMatchObject({ purpose: 'baseline', alone: true, gpus: 2 });
    expect(propose(history)).toEqual({ kind: 'wait' });
  });

  test.each([
    ['max_trials 1 without confirmation', start({ max_trials: 1, confirm: false })],
    ['a fixed load', start({}, { load: { sampling_u: 0.5 } })],
  ])('is all that %s measures', (_, history) => {
    expect(runStudy(history, baselineWins)).toMatchObject({ kind: 'stop', failed: false });
    expect(purposes(history)).toEqual(['baseline']);
  });

  test.each([
    'bad_flag',
    'model_not_found',
    'command_not_found',
    'missing_variable',
    'exited',
    'ready_timeout',
  ])('stops the study at once on %s', (kind) => {
    const history = start();
    const decision = runStudy(history, () => ({ launch: kind, message: 'what the engine said' }));
    expect(decision).toMatchObject({ failed: true, reason: expect.stringContaining('what the engine said') });
    expect(history.trials).toHaveLength(1);
  });

  test.each([
    ['fails at every load', carrying(1e-6)],
    ['has no room for KV', { launch: 'no_room_for_kv' }],
    ['crashes under load', { crash: 'exited' }],
    ['is canceled', 'canceled'],
  ])('does not end the study, and is not launched again, when it %s', (_, behaviour) => {
    const history = start();
    const isBaseline = ({ config }) => changesBetween(history.study.baseline, config).length === 0;
    expect(runStudy(history, (plan) => (isBaseline(plan) ? behaviour : carrying(8))).failed).toBe(false);
    expect(history.trials.filter(isBaseline)).toHaveLength(1);
    expect(answer(history)).toMatchObject({ best: { confirmed: true }, baseline: null, gain: null });
  });

  test('with corrected flags, is where the search goes on from', () => {
    const history = start({}, { args: { tpyo: 1 } });
    runStudy(history, () => ({ launch: 'bad_flag' }));
    add(history, manualPlan(history, configOf(history.study, { tpyo: null }), 'corrected'), carrying(8));
    expect(runStudy(history, baselineWins).failed).toBe(false);
    expect(history.trials.length).toBeGreaterThan(3);
    expect(history.trials.slice(1).filter((trial) => 'tpyo' in trial.args)).toEqual([]);
  });

  test('retried with corrected flags, is what the gain is reckoned from', () => {
    const history = start({ max_trials: 2 }, { args: { tpyo: 1 } });
    runStudy(history, () => ({ launch: 'bad_flag' }));
    add(
      history,
      { ...baselinePlan(history.study), config: configOf(history.study, { tpyo: null }) },
      carrying(8),
    );
    expect(runStudy(history, (plan) => carrying(plan.gpus === 1 ? 8 : 32)).failed).toBe(false);
    expect(answer(history)).toMatchObject({
      baseline: { trial: 2 },
      changes: [{ knob: `args.${TP}`, to: 2 }],
    });
  });

  test('keeps its score when a second launch of it does not start', () => {
    const history = start();
    runStudy(history, baselineWins, 1);
    add(history, manualPlan(history, history.study.baseline, 'again'), { launch: 'ready_timeout' });
    expect(propose(history).plan.purpose).toBe('search');
    expect(answer(history).baseline.trial).toBe(1);
  });

  test('is superseded by a retry that works', () => {
    const history = start();
    runStudy(history, () => ({ launch: 'model_not_found' }));
    add(history, manualPlan(history, history.study.baseline, 'retry'), carrying(8));
    expect(propose(history).plan.purpose).toBe('search');
    expect(answer(history).baseline.trial).toBe(2);
  });
});

test('a study in which nothing starts fails after a bounded number of launches', () => {
  const history = start({ max_trials: 2 }, { space: { mystery: [...'abcdefghij'] } });
  expect(runStudy(history, () => ({ launch: 'out_of_memory' }))).toMatchObject({ failed: true });
  expect(history.trials).toHaveLength(5);
});

test('a study in which nothing meets the SLO has not broken', () => {
  const history = start();
  expect(runStudy(history, () => carrying(1e-6))).toMatchObject({ kind: 'stop', failed: false });
  expect(answer(history)).toMatchObject({ best: null, doubts: [expect.stringContaining('lightest load')] });
});

test('trials in flight get distinct configs, and confirmation waits for them', () => {
  const history = start();
  runStudy(history, baselineWins, 1);
  while (launch(history).kind === 'launch');
  expect(propose(history)).toEqual({ kind: 'wait' });
  expect(purposes(history)).toEqual(['baseline', ...Array(5).fill('search')]);
  expect(new Set(history.trials.map((trial) => JSON.stringify(trial.args))).size).toBe(6);
});

describe('imported trials', () => {
  const imported = (history, changes, capacity, differs) => {
    const plan = manualPlan(historyOf(history.study), configOf(history.study, changes), 'imported');
    add(history, plan, carrying(capacity)).origin = origin(differs);
  };

  test('stand in for a canceled baseline, and use no budget', () => {
    const history = start({ max_trials: 2, confirm: false });
    add(history, baselinePlan(history.study), 'canceled');
    imported(history, {}, 8);
    imported(history, { [TP]: 4 }, 8);
    runStudy(history, baselineWins);
    expect(purposes(history).slice(3)).toEqual(['search']);
    expect(answer(history).baseline.trial).toBe(2);
  });

  test('from another setting only guide', () => {
    const history = start();
    imported(history, {}, 50, ['slo']);
    imported(history, { [SEQS]: 128, mystery: 'b' }, 99, ['slo']);
    expect(answer(history).best).toBeNull();
    runStudy(history, baselineWins, 2);
    expect(history.trials.slice(2)).toMatchObject([
      { purpose: 'baseline' },
      { args: { [SEQS]: 128, mystery: 'b' } },
    ]);
    expect(answer(history).best.trial).toBe(3);
  });

  test("do not bring another study's mishaps along", () => {
    const history = start();
    add(history, baselinePlan(history.study), { launch: 'command_not_found' }).origin = origin();
    expect(propose(history).plan.purpose).toBe('baseline');
  });
});

describe('the budget', () => {
  test('once extended, is used even after confirmation', () => {
    const history = start({ max_trials: 2 });
    expect(runStudy(history, baselineWins).reason).toMatch(/max_trials/);
    history.budget.max_trials++;
    runStudy(history, baselineWins);
    expect(purposes(history)).toEqual(['baseline', 'search', 'confirmation', 'search']);
  });

  test.each([
    ['max_duration', 7200, (history) => history.elapsed_s],
    ['max_gpu_hours', 4, (history) => history.trials.reduce((total, t) => total + t.gpu_seconds / 3600, 0)],
  ])('%s ends the search with time left to confirm', (key, limit, used) => {
    const history = start({ [key]: limit, max_trials: 99 }, { space: { mystery: [...'abcdefghijklmnop'] } });
    expect(runStudy(history, baselineWins).reason).toContain(key);
    expect(purposes(history).slice(-2)).toEqual(['search', 'confirmation']);
    expect(used(history)).toBeLessThanOrEqual(limit);
  });
});

test('in any world, a study ends, within its budget, on legal and distinct configs of its space', () => {
  const some = (values) => fc.subarray(values, { minLength: 1 });
  const scenario = fc.record({
    seed: fc.nat(),
    model: fc.constantFrom(DENSE, MOE, null),
    gpus: fc.constantFrom(2, 8),
    max_trials: fc.integer({ min: 1, max: 25 }),
    confirm: fc.boolean(),
    parallel: fc.integer({ min: 1, max: 4 }),
    trouble: fc.constantFrom(0, 0.3, 0.9),
    space: fc.record(
      {
        [TP]: some([1, 2, 3, 4, 8]),
        [DP]: some([1, 2, 4]),
        [EP]: some([false, true]),
        [SEQS]: some([16, 64, 1024, 99999]),
        [MEMORY]: some([0.8, '0.92', 0.95]),
        'env.MODE': some([0, 1, 'x']),
      },
      { requiredKeys: [] },
    ),
  });
  const troubles = [
    ...['out_of_memory', 'no_room_for_kv', 'illegal_config', 'bad_flag', 'nccl'].map((kind) => ({
      launch: kind,
    })),
    ...['out_of_memory', 'exited'].map((kind) => ({ crash: kind })),
    ...['canceled', lateClient, carrying(1e-6)],
  ];
  const property = fc.property(
    scenario,
    ({ seed, model, gpus, max_trials, confirm, parallel, trouble, space }) => {
      const study = studyOf({
        model,
        space,
        hardware: { gpus },
        args: { [TP]: 2 },
        search: { max_trials, confirm },
      });
      const history = historyOf(study);
      const behaviourOf = (trial) => {
        const draw = (what) => unitHash(seed, trial.id, what);
        if (draw('trouble') < trouble) return troubles[Math.floor(draw('which') * troubles.length)];
        return carrying(trial.gpus * (0.3 + draw('capacity')), {
          limit: draw('limit') < 0.5 ? 'ttft' : 'tpot',
        });
      };
      for (let decision; (decision = launch(history)).kind !== 'stop';) {
        const inFlight = history.trials.filter((trial) => trial.outcome === null);
        expect(inFlight.length).toBeGreaterThan(0);
        expect(history.trials.length).toBeLessThan(100);
        if (decision.kind === 'launch' && inFlight.length < parallel) continue;
        const [next] = inFlight;
        history.trials[next.id - 1] = runTrial(study, next, behaviourOf(next), next.id);
      }

      const tried = history.trials.filter((trial) => trial.purpose !== 'confirmation');
      expect(history.trials.filter((trial) => trial.outcome === null)).toEqual([]);
      expect(tried.filter((trial) => trial.outcome !== 'launch_failed').length).toBeLessThanOrEqual(
        max_trials,
      );
      expect(new Set(tried.map(({ config }) => configKey(study, config))).size).toBe(tried.length);
      for (const { config } of tried) {
        expect(illegalReasons('vllm', config, study)).toEqual([]);
        for (const { knob, to } of changesBetween(study.baseline, config))
          expect(study.space[knob]).toContain(to);
      }
      const result = answer(history);
      expect(JSON.parse(JSON.stringify(result))).toEqual(result);
      if (result.best) expect(history.trials[result.best.trial - 1].outcome).toBe('measured');
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});
