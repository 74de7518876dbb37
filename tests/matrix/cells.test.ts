import { expect, test } from '@jest/globals';
import { answersOf } from '../../src/matrix/cells.js';
import { MAX_VOIDS, brokeDown } from '../../src/search/next-probe.js';
import { probe, result, trial } from '../report/results.js';

const { study } = result();
const { start_s, duration_s } = study.trace.windows[0];
const measurements = (goal) => [0, 1, 2].map(() => ({ window: { start_s, duration_s }, seed: 0, goal }));
const pass = (measurement, fields = {}) =>
  probe({ measurement, verdict: 'pass', ended: 'complete', ...fields });
const failure = (kind, message = 'why') => ({ kind, message, log_lines: [] });

function answers(fields, goal = { kind: 'find_max' }) {
  return answersOf(study, trial(1, { measurements: measurements(goal), ...fields }));
}
const states = (...args) => answers(...args).map(({ state }) => state);

test('a measurement counts once the trial has gone on to the next', () => {
  expect(states({ outcome: null, probes: [pass(0), pass(1)] })).toEqual(['measured', 'pending', 'pending']);
});

test.each([
  ['out_of_memory', ['measured', 'missing', 'pending']],
  ['operator_canceled', ['measured', 'missing', 'missing']],
  ['study_stopped', ['measured', 'pending', 'pending']],
])('%s in the second measurement leaves %j', (kind, expected) => {
  expect(states({ outcome: 'crashed', failure: failure(kind), probes: [pass(0), pass(1)] })).toEqual(
    expected,
  );
});

test('a failed launch loses every measurement', () => {
  expect(answers({ outcome: 'launch_failed', failure: failure('bad_flag'), probes: [] })).toEqual(
    Array(3).fill({ state: 'missing', reason: 'bad_flag: why', figures: null }),
  );
});

test('void probes lose their own measurement only', () => {
  const probes = [
    ...Array(MAX_VOIDS).fill(pass(0, { verdict: 'void' })),
    pass(1),
    pass(2, { verdict: 'fail' }),
  ];
  const broke = failure('measurement_broke', brokeDown({ measurements: measurements({}), probes }));
  expect(states({ outcome: 'crashed', failure: broke, probes })).toEqual([
    'missing',
    'measured',
    'infeasible',
  ]);
});

test('a fixed load gives tokens a second, and failed requests are no answer', () => {
  const load = {
    misses: {},
    requests: 100,
    request_rate: 10,
    input_tokens: 30_000,
    output_tokens: 10_000,
    tpot_ms: { p50: 20 },
  };
  const failing = (misses) => ({
    ...load,
    verdict: 'fail',
    missed: 50,
    misses: { error: 0, short: 0, ...misses },
  });
  const probes = [pass(0, load), pass(1, failing({ tpot: 50 })), pass(2, failing({ error: 50 }))];
  const [held, slow, broken] = answers(
    { gpus: 2, outcome: 'measured', probes },
    { kind: 'fixed', sampling_u: 1 },
  );
  expect(held.figures).toMatchObject({
    tokens_per_s_per_gpu: 500,
    total_tokens_per_s_per_gpu: 2000,
    tokens_per_s_per_user: 50,
  });
  expect([slow.state, broken.state]).toEqual(['infeasible', 'missing']);
});

test.each([
  [{ backlog_share: 0.5 }, 'infeasible'],
  [{ behind_share: 0.9 }, 'infeasible'],
  [{ backlog_share: 0.5, send_lag_ms: { p99: 500 * study.trace.windows[0].replay_s } }, 'measured'],
  [{ behind_share: 1, concurrency: 64 }, 'measured'],
  [{ requests: 0, verdict: 'fail' }, 'missing'],
])('with no limits, a fixed load with %j is %s', (fields, expected) => {
  const unlimited = { ...study, spec: { ...study.spec, slo: { pass_rate: 0.95 } } };
  const probes = [pass(0, { behind_share: 0, backlog_share: 0, ...fields })];
  const measured = trial(1, { outcome: 'measured', measurements: measurements({ kind: 'fixed' }), probes });
  expect(answersOf(unlimited, measured)[0].state).toBe(expected);
});
