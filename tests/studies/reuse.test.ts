import { appendFileSync, cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { eventually } from '../support/cli.js';
import { Cluster, isProbing } from '../support/cluster.js';
import { scratchFolder } from '../support/files.js';
import { simSpec, specFile, storedResult } from '../support/studies.js';

let cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
  await cluster.startWorker();
});
afterAll(() => cluster.stop());

function countedSpec(options = {}) {
  const counter = join(scratchFolder(), 'launches');
  const spec = simSpec({ ...options, args: { ...options.args, 'sim-launch-file': counter } });
  const renamed = (suffix, changes = {}) => ({ ...spec, name: `${spec.name}-${suffix}`, ...changes });
  return { spec, renamed, launches: () => readFileSync(counter).length };
}

test('a baseline is waited for, then reused, unless --fresh or a field differs', async () => {
  const { spec, renamed, launches } = countedSpec();
  const first = await cluster.startStudy(spec);
  await cluster.trial(spec.name, 1, (trial) => trial.hosts.length > 0);
  const second = await cluster.startStudy(renamed('same'));
  await eventually(async () => (await cluster.status(second.workflowId)).waiting_for?.includes(spec.name));

  const [measured, reused] = await Promise.all([first.result(), second.result()]);
  expect(launches()).toBe(1);
  expect(reused.best.request_rate).toBe(measured.best.request_rate);
  expect(reused.gpu_seconds).toBe(0);
  expect(reused.trials[0].origin).toMatchObject({
    study: spec.name,
    measured_at: measured.trials[0].ended_at,
  });

  const [fresh, nearMiss] = await Promise.all([
    cluster.redline('run', specFile(renamed('fresh')), '--fresh', '--json'),
    cluster.runStudy(renamed('tighter', { slo: { ...spec.slo, tpot_ms: 150 } })),
  ]);
  expect(JSON.parse(fresh.stdout).trials[0].origin).toBeNull();
  expect(nearMiss.notes.join()).toMatch(/not reused: it differs in slo\.tpot_ms\./);
  expect(launches()).toBe(3);
});

test('a study that waited measures the baseline itself once the other is canceled', async () => {
  const { spec, renamed } = countedSpec({ args: { 'sim-load-seconds': 2 } });
  const first = await cluster.startStudy(spec);
  await cluster.trial(spec.name, 1, (trial) => trial.hosts.length > 0);
  const second = await cluster.startStudy(renamed('same'));
  await eventually(async () => (await cluster.status(second.workflowId)).waiting_for?.includes(spec.name));
  await first.cancel();
  expect((await second.result()).trials).toMatchObject([{ outcome: 'measured', origin: null }]);
});

test('a results folder seeds a study, whose own trials go on from the next number', async () => {
  const { spec, renamed, launches } = countedSpec({ args: { 'tensor-parallel-size': 2 } });
  await cluster.runStudy(spec);
  const folder = join(scratchFolder(), 'archived');
  cpSync(join(cluster.store, spec.name), folder, { recursive: true });
  const search = { ...spec.search, max_trials: 2, space: { 'tensor-parallel-size': [1, 2] } };

  const seeded = await cluster.redline(
    'run',
    specFile(renamed('next', { search })),
    '--seed-from',
    folder,
    '--json',
  );
  const { trials, baseline, best } = JSON.parse(seeded.stdout);
  expect(trials).toMatchObject([
    { id: 1, origin: { study: spec.name } },
    { id: 2, origin: null },
  ]);
  expect([baseline.trial, best.trial, launches()]).toEqual([1, 2, 2]);

  // Under another SLO the same trials only guide: the baseline is measured again.
  const slo = { ...spec.slo, ttft_ms: 900 };
  const guided = await cluster.runStudy(renamed('guided', { slo, seed_from: `${spec.name}-next` }));
  expect(guided.trials[0].origin.differs).toEqual(['slo.ttft_ms']);
  expect([guided.baseline.trial, guided.best.trial]).toEqual([3, 3]);

  const unknown = await cluster.redline('run', specFile(renamed('lost')), '--seed-from', 'no-such-study');
  expect([unknown.code, unknown.stderr]).toEqual([2, expect.stringContaining('no-such-study')]);
});

test('a changed spec or trace under a name in use is refused, and nothing is lost', async () => {
  const spec = simSpec();
  const changed = specFile({ ...spec, slo: { ...spec.slo, tpot_ms: 150 } });
  const handle = await cluster.startStudy(spec);
  await cluster.trial(spec.name, 1, isProbing);
  const whileRunning = await cluster.redline('run', changed);
  const result = await handle.result();
  const afterwards = await cluster.redline('run', changed);
  for (const { code, stderr } of [whileRunning, afterwards]) {
    expect([code, stderr]).toEqual([2, expect.stringContaining('slo.tpot_ms: 200 -> 150')]);
    expect(stderr).toContain(`--seed-from ${spec.name}`);
  }

  appendFileSync(
    spec.trace.path,
    '\n{"timestamp": 5, "input_length": 9, "output_length": 9, "hash_ids": [0]}',
  );
  const otherTrace = await cluster.redline('run', specFile(spec));
  expect([otherTrace.code, otherTrace.stderr]).toEqual([2, expect.stringMatching(/trace\.\w+: /)]);
  expect(storedResult(cluster.store, spec.name)).toEqual(result);
});
