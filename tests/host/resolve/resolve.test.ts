import { appendFileSync, chmodSync, cpSync, mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, expect, test } from '@jest/globals';
import { resolveStudy } from '../../../src/host/resolve/resolve.js';
import { parseSpec } from '../../../src/spec/parse.js';
import { differingFields, fingerprintOf } from '../../../src/study/fingerprint.js';
import { MODEL_CONFIG, problemsFrom, TRACE, written } from '../../spec/specs.js';
import { scratchFile, scratchFolder } from '../../support/files.js';

const HOST = { gpu_kind: 'H100', gpu_memory_mib: 81920, gpus: 2 };
const path = scratchFile('day.jsonl', TRACE);
const sim = (settings) => ({ engine: { kind: 'sim', ...settings } });
const resolve = (sections = {}) =>
  resolveStudy(parseSpec(written({ ...sim({}), trace: { path }, ...sections })), HOST);

beforeEach(() => {
  process.env.HF_HUB_CACHE = scratchFolder();
});

test('freezes the baseline, the space, the hardware, the build and the trace as plain data', async () => {
  const program = scratchFile('engine', '#!/bin/sh\necho 0.9.1\n');
  chmodSync(program, 0o755);
  const study = await resolve({
    engine: { kind: 'vllm', command: [program], revision: 'patched', args: { tp: '2' } },
    search: { space: { max_num_seqs: [8, '8', 16] } },
  });
  expect(study).toMatchObject({
    baseline: { args: { 'tensor-parallel-size': 2 }, roles: { server: { replicas: 1 } } },
    space: { 'args.max-num-seqs': [8, 16] },
    hardware: HOST,
    engine: { revision: 'patched' },
    model: null,
    trace: { format: 'mooncake', windows: [{ requests: 20, max_total_tokens: 2010 }] },
    notes: [expect.stringContaining('set model.config')],
  });
  expect(JSON.parse(JSON.stringify(study))).toEqual(study);
});

test("an edit to a wrapper script or to the engine's config file changes the fingerprint", async () => {
  const [script, config] = [scratchFile('serve.sh', 'exit 1'), scratchFile('flags.yaml', 'max-num-seqs: 8')];
  const fingerprint = async () => {
    const study = await resolve({ engine: { kind: 'vllm', command: ['sh', script], args: { config } } });
    return fingerprintOf(study, study.baseline);
  };
  for (const file of [script, config]) {
    const before = await fingerprint();
    appendFileSync(file, '0');
    expect(differingFields(before, await fingerprint())).toEqual(['engine.files']);
  }
});

test('the default space fits the host, and a fixed load has none', async () => {
  expect((await resolve()).space['args.tensor-parallel-size']).toEqual([1, 2]);
  expect((await resolve({ load: { sampling_u: 1 } })).space).toEqual({});
});

test('a baseline that this host cannot hold, or that is illegal, still resolves', async () => {
  const model = { id: 'org/model', config: scratchFile('config.json', MODEL_CONFIG) };
  expect((await resolve({ ...sim({ args: { tp: 4 } }), model })).hardware.gpus).toBe(4);
});

test('lists all problems together', async () => {
  const broken = scratchFile('day.jsonl', `${TRACE}\n{"timestamp": 30000}`);
  const problems = await problemsFrom(() =>
    resolve({
      engine: { kind: 'llama.cpp', args: { 'tensor-split': '1,1' } },
      hardware: { gpus: 1 },
      model: { id: 'org/model', config: scratchFile('config.json', 'opensesame') },
      trace: { path: broken, request_mode: 'decode_only' },
    }),
  );
  expect(problems.slice(0, 4)).toMatchObject([
    { key: 'trace.request_mode' },
    { key: 'hardware.gpus', message: 'allows 1, but the baseline needs 2 GPUs' },
    { key: 'model.config', message: expect.stringMatching(/config.json: not valid JSON$/) },
    { file: broken, line: 21 },
  ]);
});

test('a closed last TTFT step must cover every prompt as it is replayed', async () => {
  const slo = { ttft_ms: [{ max_input_tokens: 1000, limit: 500 }] };
  expect(await problemsFrom(() => resolve({ slo }))).toEqual([
    { key: 'slo.ttft_ms.0', message: expect.stringContaining('up to 2000 tokens') },
  ]);
  expect(await problemsFrom(() => resolve({ slo, trace: { path, length_scale: 0.5 } }))).toEqual([]);
});

test('notes requests beyond the context, and variables that no shell will expand', async () => {
  const { notes } = await resolve(sim({ args: { 'max-model-len': 1710 }, env: { LIBS: '/opt:$LIBS' } }));
  expect(notes).toContainEqual(expect.stringMatching(/^3 of 20 requests .* 1710 .* 2010.*max-model-len/));
  expect(notes).toContainEqual(expect.stringContaining('engine.env.LIBS is passed as written'));
});

test("a folder's revision follows its bytes, not its place or times", async () => {
  const folder = dirname(scratchFile('config.json', MODEL_CONFIG));
  const weights = Buffer.alloc(2 ** 20);
  writeFileSync(join(folder, 'model.safetensors'), weights);
  const copy = scratchFolder();
  cpSync(folder, copy, { recursive: true });
  utimesSync(join(copy, 'model.safetensors'), 1, 1);
  const study = await resolve({ model: { id: folder } });
  expect(study.model).toMatchObject({ layers: 2, kv_heads: 2 });
  expect((await resolve({ model: { id: copy } })).model_revision).toBe(study.model_revision);
  writeFileSync(join(copy, 'model.safetensors'), weights.fill(1, 400_000, 600_000));
  expect((await resolve({ model: { id: copy } })).model_revision).not.toBe(study.model_revision);
});

test('a model given by flag is the one digested, with all its parts', async () => {
  const first = scratchFile('m-00001-of-00002.gguf', 'head');
  const revision = async () => (await resolve(sim({ args: { model: first } }))).model_revision;
  const before = await revision();
  writeFileSync(first.replace('00001-of', '00002-of'), 'weights');
  expect([before, await revision()]).toEqual([
    expect.stringMatching(/^files:/),
    expect.not.stringContaining(before),
  ]);
});

test("finds a hub model's snapshot where the engine would", async () => {
  const cache = scratchFolder();
  const repository = join(cache, 'models--org--model');
  for (const folder of ['refs', 'snapshots/aaa', 'snapshots/bbb'])
    mkdirSync(join(repository, folder), { recursive: true });
  writeFileSync(join(repository, 'refs/main'), 'aaa');
  writeFileSync(join(repository, 'snapshots/aaa/config.json'), MODEL_CONFIG);
  const env = { HF_HUB_CACHE: cache };
  expect((await resolve()).model_revision).toBeNull();
  expect(await resolve(sim({ env }))).toMatchObject({
    model_revision: 'aaa',
    model: { layers: 2 },
    notes: [],
  });
  expect(await resolve(sim({ env, args: { revision: 'bbb' } }))).toMatchObject({
    model_revision: 'bbb',
    model: null,
  });
});

test('a config that has to span hosts has another fingerprint than on one host', async () => {
  const written = { ...sim({ args: { tp: 4 } }), hardware: { gpus: 4 } };
  const spanning = await resolve(written);
  const whole = await resolveStudy(spanning.spec, { ...HOST, gpus: 8 });
  const [a, b] = [spanning, whole].map((study) => fingerprintOf(study, study.baseline));
  expect(differingFields(a, b)).toEqual(['hardware.gpus_per_host']);
});
