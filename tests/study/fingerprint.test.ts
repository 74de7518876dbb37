import { expect, test } from '@jest/globals';
import { baselineOf } from '../../src/engines/config.js';
import { parseSpec } from '../../src/spec/parse.js';
import { differingFields, fingerprintOf } from '../../src/study/fingerprint.js';
import { written } from '../spec/specs.js';

const ARGS = { 'max-num-seqs': 64, 'gpu-memory-utilization': 0.9, config: { a: 1, b: 2 }, revision: 1.1 };
const engine = (settings) => ({ engine: { kind: 'vllm', args: ARGS, env: { THREADS: 1 }, ...settings } });
const trace = (settings) => ({ trace: { path: '/traces/day.jsonl', ...settings } });
const frozenTrace = (sha256, start_s) => ({
  trace: { sha256, windows: [{ start_s, duration_s: 600 }], held_out: [] },
});
const hardware = (gpu_kind, gpus) => ({ hardware: { gpu_kind, gpu_memory_mib: 81920, gpus } });

function fingerprint(sections = {}, frozen = {}) {
  const spec = parseSpec(written({ ...engine({}), ...sections }));
  const study = {
    spec,
    engine: { version: '1.0', revision: 'abc' },
    model: null,
    model_revision: 'r1',
    ...hardware('H100', 8),
    ...frozenTrace('aa', 0),
    ...frozen,
  };
  return fingerprintOf(study, baselineOf(spec));
}

test.each([
  [['engine.command', 'engine.kind'], engine({ kind: 'sim' }), {}],
  [['engine.command'], engine({ command: ['/opt/fork'] }), {}],
  [['engine.version'], {}, { engine: { version: '1.1', revision: 'abc' } }],
  [['engine.revision'], {}, { engine: { version: '1.0', revision: null } }],
  [['engine.args.max-num-seqs'], engine({ args: { ...ARGS, 'max-num-seqs': 32 } }), {}],
  [['engine.args.revision'], engine({ args: { ...ARGS, revision: '1.10' } }), {}],
  [['engine.args.tensor-parallel-size', 'hardware.gpus'], engine({ args: { ...ARGS, tp: 2 } }), {}],
  [['engine.env.THREADS'], engine({ env: { THREADS: { unset: true } } }), {}],
  [['model.id'], { model: { id: 'org/other' } }, {}],
  [['model.revision'], {}, { model_revision: 'r2' }],
  [['model.config'], {}, { model: { layers: 2 } }],
  [['hardware.gpu_kind'], {}, hardware('H200', 8)],
  [['trace.sha256'], {}, frozenTrace('bb', 0)],
  [['trace.window'], {}, frozenTrace('aa', 600)],
  [['trace.time_scale'], trace({ time_scale: 2 }), {}],
  [['trace.length_scale'], trace({ length_scale: { output: 0.5 } }), {}],
  [['trace.request_mode'], trace({ request_mode: 'decode_only' }), {}],
  [['trace.time_unit'], trace({ time_unit: 's' }), {}],
  [['trace.arrival_rate', 'trace.think_time'], trace({ arrival_rate: 2, think_time: 1 }), {}],
  [['trace.columns'], trace({ columns: { input_tokens: 'a', output_tokens: 'b' } }), {}],
  [['trace.conversation_id'], trace({ conversation_id: { field: 'user' } }), {}],
  [['load.concurrency', 'load.sampling_u', 'search.max_probes'], { load: { concurrency: 8 } }, {}],
  [['search.concurrency'], { search: { concurrency: [1, 8] } }, {}],
  [['search.seed'], { search: { seed: 1 } }, {}],
  [['search.sampling_u'], { search: { sampling_u: [0, 1] } }, {}],
  [['search.max_probes'], { search: { max_probes: 3 } }, {}],
  [['load.sampling_u', 'search.max_probes'], { load: { sampling_u: 1 } }, {}],
  [['slo.pass_rate', 'slo.tpot_ms', 'slo.ttft_ms'], { slo: { ttft_ms: 9, pass_rate: 0.9 } }, {}],
])('%j differ', (fields, sections, frozen) => {
  expect(differingFields(fingerprint(), fingerprint(sections, frozen))).toEqual(fields);
});

test('what cannot change a result is left out', () => {
  const args = {
    revision: '1.1',
    config: { b: 2, a: 1 },
    '--gpu_memory_utilization': '0.90',
    max_num_seqs: '64',
    tp: 1,
    off: null,
  };
  const sections = {
    name: 'other',
    ...engine({ args, env: { THREADS: '1' }, command: ['vllm', 'serve'], ready_timeout: 5 }),
    ...trace({ path: '/moved.jsonl', length_scale: { input: 1, output: 1 } }),
    search: { space: { tp: [1, 2] }, max_trials: 3, max_gpu_hours: 1, confirm: false },
    seed_from: 'earlier',
  };
  expect(fingerprint(sections, hardware('H100', 4))).toEqual(fingerprint());
});
