import { afterAll, expect, jest, test } from '@jest/globals';
import { Cluster } from '../support/cluster.js';
import { storedResult } from '../support/studies.js';
import { installed } from './support.js';

jest.setTimeout(600_000);

const GGUF = process.env.REDLINE_TEST_GGUF;
const lmEval = installed('REDLINE_TEST_LM_EVAL', 'lm_eval');

let cluster;
afterAll(() => cluster?.stop());

/** The prompts do not fit the baseline's context, so another config wins however fast this machine is. */
const SHORTENED = [
  `model.id=${GGUF}`,
  'engine.args.ctx-size=256',
  'trace.synthetic={input_tokens: 260, output_tokens: 2, duration: 3s}',
  'trace.arrival_rate=2',
  'slo={ttft_ms: 60000}',
  'search={space: {ctx-size: [256, 2048]}, sampling_u: [0, 1], max_trials: 2, max_probes: 2, confirm: false}',
];

(GGUF ? lmEval.test : test.skip)("lm-eval scores the example's baseline and its winner", async () => {
  cluster = await Cluster.start();
  await cluster.startWorker([], { env: lmEval.env });
  const overrides = SHORTENED.flatMap((assignment) => ['--set', assignment]);
  const { code, stdout, stderr } = await cluster.redline('run', 'examples/quality.yaml', ...overrides);
  if (code !== 0) throw new Error(stdout + stderr);

  const { best, trials } = storedResult(cluster.store, 'smollm2-gated');
  const evaluated = trials.filter(({ quality }) => quality);
  expect(evaluated.map(({ confirms }) => confirms)).toEqual([1, best.trial]);
  for (const { quality } of evaluated) expect(quality.counting).toBeGreaterThan(0.5);
});
