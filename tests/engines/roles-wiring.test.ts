import { expect, test } from '@jest/globals';
import { baselineOf } from '../../src/engines/config.js';
import { renderCheck } from '../../src/report/check.js';
import { previewOf, sampleSpace } from '../../src/report/preview.js';
import { specDifferences } from '../../src/spec/difference.js';
import { parseSpec } from '../../src/spec/parse.js';
import { differingFields, fingerprintOf } from '../../src/study/fingerprint.js';
import { setting, specFor } from './fixtures.js';

function studyOf(roles) {
  const engine = { args: { tp: 2, seed: 1 }, env: { A: 1 }, roles: { prefill: {}, decode: {}, ...roles } };
  const spec = parseSpec(specFor('vllm', engine, { slo: { tpot_ms: 9 } }));
  return { ...setting({ model: null }), spec, baseline: baselineOf(spec), space: {}, engine: {}, notes: [] };
}

test("a role's command is part of the fingerprint", () => {
  const [a, b] = ['one', 'two'].map((program) => studyOf({ router: { command: [program, '{port}'] } }));
  expect(differingFields(fingerprintOf(a, a.baseline), fingerprintOf(b, b.baseline))).toEqual([
    'engine.roles.router.command',
  ]);
});

test("the spelling of a role's flag is no difference", () => {
  const [a, b] = ['tp', 'tensor_parallel_size'].map(
    (flag) => studyOf({ decode: { args: { [flag]: 1 } } }).spec,
  );
  expect(specDifferences(a, b)).toEqual([]);
});

test('check shows where each value comes from, and a role can drop a shared flag', () => {
  const study = studyOf({ decode: { args: { tp: 1, seed: null }, env: { B: 2 } } });
  const preview = previewOf(study, sampleSpace(study));
  expect([preview.roles.prefill.args.seed, preview.roles.decode.args.seed]).toEqual([1, undefined]);
  const text = renderCheck(preview);
  for (const line of [
    /tensor-parallel-size: 1 +from engine.roles.decode.args/,
    /A=1 +from engine.env/,
    /B=2 +from engine.roles.decode.env/,
    /VLLM_NO_USAGE_STATS=1 +from redline/,
  ]) {
    expect(text).toMatch(line);
  }
});
