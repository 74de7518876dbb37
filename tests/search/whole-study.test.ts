import { expect, test } from '@jest/globals';
import { answer } from '../../src/search/answer.js';
import { baselinePlan } from '../../src/search/plans.js';
import { configOf, historyOf, runStudy, runTrial, SEQS, TP } from './support.js';
import { randomTraffic, twinStudy } from './twin.js';

const SPACE = { [TP]: [1, 2, 4], [SEQS]: [8, 32, 128] };
const studyWith = (search) =>
  twinStudy(randomTraffic(), {
    args: { [TP]: 4, [SEQS]: 8 },
    space: SPACE,
    slo: { ttft_ms: 1000, tpot_ms: 30 },
    search,
  });

test('on the twin, a study finds what measuring every config finds, in fewer probes', () => {
  const { study, world } = studyWith({ confirm: false });
  const history = historyOf(study);
  expect(runStudy(history, world)).toMatchObject({ kind: 'stop', failed: false });

  const configs = SPACE[TP].flatMap((tp) =>
    SPACE[SEQS].map((seqs) => configOf(study, { [TP]: tp, [SEQS]: seqs })),
  );
  const grid = configs
    .map((baseline) => baselinePlan({ ...study, baseline }))
    .map((plan) => runTrial(study, plan, world(plan)));
  const optimum = Math.max(...grid.map((trial) => trial.score.request_rate_per_gpu));
  const probes = (trials) => trials.flatMap((trial) => trial.probes).length;

  expect(history.trials[0].diagnosis.bottleneck).toBe('admission');
  expect(answer(history).best.request_rate_per_gpu).toBeGreaterThan(0.95 * optimum);
  expect(probes(history.trials)).toBeLessThan(0.75 * probes(grid));
}, 120_000);

test('five trials and their confirmations give a confirmed gain', () => {
  const { study, world } = studyWith({ max_trials: 5 });
  const history = historyOf(study);
  runStudy(history, world);
  expect(answer(history)).toMatchObject({
    best: { confirmed: true },
    baseline: { confirmed: true },
    gain: { within_noise: false },
  });
}, 120_000);
