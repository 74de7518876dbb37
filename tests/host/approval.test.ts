import { chmodSync, existsSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, expect, test } from '@jest/globals';
import { baselineOf } from '../../src/engines/config.js';
import { adapterFor } from '../../src/engines/index.js';
import { approvalFolder, approve, isApproved } from '../../src/host/approval.js';
import { parseSpec } from '../../src/spec/parse.js';
import { withKnobs } from '../../src/study/config.js';
import { written } from '../spec/specs.js';
import { scratchFolder } from '../support/files.js';

beforeEach(() => {
  process.env.XDG_STATE_HOME = scratchFolder();
});

const specOf = (engine = {}, sections = {}) =>
  parseSpec(
    written({
      engine: { kind: 'vllm', args: { tp: 2, 'max-model-len': 4096 }, env: { A: 1 }, ...engine },
      ...sections,
    }),
  );
const moved = (spec, changes) => withKnobs(baselineOf(spec), changes);
const records = () => readdirSync(approvalFolder()).map((name) => join(approvalFolder(), name));

test('an approval covers its spec under any name, trace or SLO, in owner-only files', async () => {
  expect(await isApproved(specOf())).toBe(false);
  await approve(specOf());
  expect(
    await isApproved(specOf({}, { name: 'other', slo: { ttft_ms: 5 }, trace: { path: '/b.csv' } })),
  ).toBe(true);
  expect([approvalFolder(), ...records()].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
});

test.each([
  [{ kind: 'llama.cpp' }, {}],
  [{ command: ['sh'] }, {}],
  [{ env: { A: 1, LD_PRELOAD: '/x.so' } }, {}],
  [{ env: {} }, {}],
  [{ args: { tp: 2, 'max-model-len': 4096, 'trust-remote-code': true } }, {}],
  [{}, { model: { id: 'other/model' } }],
  [{}, { search: { space: { 'env.LD_PRELOAD': ['/x.so'] } } }],
])('it does not cover %j %j', async (engine, sections) => {
  await approve(specOf());
  const other = specOf(engine, sections);
  expect(await isApproved(other)).toBe(false);
  expect(await isApproved(other, moved(other, other.search.space ? { 'env.LD_PRELOAD': '/x.so' } : {}))).toBe(
    false,
  );
});

test.each(['vllm', 'llama.cpp'])('with no stated space, the default space of %s is covered', async (kind) => {
  const spec = specOf({ kind, args: {} });
  await approve(spec);
  const model = { attention_heads: 64, kv_heads: 4, experts: { count: 8 }, max_context: 4096 };
  const setting = { hardware: { gpu_kind: 'H100', gpu_memory_mib: 81920, gpus: 8 }, model };
  const space = adapterFor(kind).defaultSpace(baselineOf(spec).args, setting, { prefix_reuse: 0.3 });
  expect(Object.keys(space).length).toBeGreaterThan(2);
  for (const [knob, values] of Object.entries(space)) {
    for (const value of values) expect(await isApproved(spec, moved(spec, { [knob]: value }))).toBe(true);
    expect(await isApproved(spec, moved(spec, { [knob]: ['1', '--plugin', 'x'] }))).toBe(false);
  }
  expect(await isApproved(spec, moved(spec, { 'args.port': 80 }))).toBe(false);
});

test('a stated space covers only its values, and one config can be added', async () => {
  const spec = specOf({}, { search: { space: { max_num_seqs: [8, 16], 'env.A': [2] } } });
  await approve(spec);
  expect(await isApproved(spec)).toBe(true);
  expect(await isApproved(spec, moved(spec, { 'args.max-num-seqs': 16, 'env.A': 2 }))).toBe(true);
  const proposed = moved(spec, { 'args.max-num-seqs': 32 });
  expect(await isApproved(spec, proposed)).toBe(false);
  await approve(spec, proposed);
  expect(await isApproved(spec, proposed)).toBe(true);
  expect(await isApproved(spec, withKnobs(proposed, { 'env.A': 2 }))).toBe(false);
});

test('roles and malformed input do not get past it', async () => {
  const spec = specOf();
  await approve(spec);
  const role = { replicas: 1, args: {}, env: {} };
  for (const roles of [
    { server: { ...role, env: { LD_PRELOAD: '/x.so' } } },
    { server: { ...role, args: { 'max-model-len': null } } },
    { server: { ...role, replicas: 2 } },
    { server: role, router: role },
    { server: role, other: role },
  ]) {
    expect(await isApproved(spec, { ...baselineOf(spec), roles })).toBe(false);
  }
  expect(await isApproved(spec, null)).toBe(false);
  expect(await isApproved({ ...spec, engine: { ...spec.engine, ready_timeout: 'soon' } })).toBe(false);
  expect(await isApproved({ ...spec, engine: { ...spec.engine, command: ['sh'] } }, baselineOf(spec))).toBe(
    false,
  );
});

test('only plain sim needs no approval', async () => {
  const sim = (engine = {}, sections = {}) => specOf({ kind: 'sim', env: {}, ...engine }, sections);
  await approve(sim());
  expect(existsSync(approvalFolder())).toBe(false);
  expect(await isApproved(sim(), moved(sim(), { 'args.max-num-seqs': 3 }))).toBe(true);
  expect(await isApproved(sim(), moved(sim(), { 'env.NODE_OPTIONS': '--import=/x.js' }))).toBe(false);
  for (const spec of [
    sim({ command: ['sh'] }),
    sim({ env: { A: 1 } }),
    sim({ args: { host: '0.0.0.0' } }),
    sim({ args: { 'sim-log-file': '/x' } }),
    sim({ args: { x: ['1', '--host'] } }),
    sim({}, { model: { id: '--host=0.0.0.0' } }),
    sim({}, { search: { space: { 'env.A': [1] } } }),
  ]) {
    expect(await isApproved(spec)).toBe(false);
    await approve(spec);
    expect(await isApproved(spec)).toBe(true);
  }
});

test('concurrent approvals all last', async () => {
  const specs = Array.from({ length: 20 }, (_, n) => specOf({ env: { A: n % 10 } }));
  await Promise.all(specs.map((spec) => approve(spec)));
  expect(await Promise.all(specs.map((spec) => isApproved(spec)))).not.toContain(false);
});

test('records that others could have written, or that are damaged, are ignored', async () => {
  await approve(specOf());
  for (const path of [...records(), approvalFolder(), dirname(approvalFolder())]) {
    chmodSync(path, 0o770);
    expect(await isApproved(specOf())).toBe(false);
    chmodSync(path, 0o700);
    expect(await isApproved(specOf())).toBe(true);
  }
  writeFileSync(records()[0], '{');
  expect(await isApproved(specOf())).toBe(false);
  await approve(specOf());
  expect(await isApproved(specOf())).toBe(true);
  chmodSync(approvalFolder(), 0o777);
  await expect(approve(specOf())).rejects.toThrow('cannot record the approval');
});
