// Operating a study with the plain `temporal` program. tests/cli/operate.test.ts does the same with `redline`.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { eventually } from '../support/cli.js';
import { Cluster, hasEnded, isProbing, studyArguments } from '../support/cluster.js';
import { processesOf, simSpec, storedResult } from '../support/studies.js';

let cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
  await cluster.startWorker();
});
afterAll(() => cluster.stop());

/** The form that also reopens a study that has stopped. */
function updateWithStart(spec, command, input) {
  const update = ['--update-name', command, '--update-input', JSON.stringify(input)];
  const start = [...studyArguments(spec), '--id-conflict-policy', 'UseExisting'];
  return cluster.temporal('workflow', 'execute-update-with-start', ...start, ...update);
}

async function said(command, expectedCode = 0) {
  const { code, stdout, stderr } = await command;
  expect([code, stdout + stderr]).toEqual([expectedCode, expect.any(String)]);
  return stdout + stderr;
}

const resultOf = ({ name }) => cluster.client.workflow.getHandle(name).result();

test('a canceled baseline is replaced by a seeded one, and a config is proposed by hand', async () => {
  const earlier = simSpec({ args: { 'tensor-parallel-size': 2 }, seconds: 3 });
  await cluster.runStudy(earlier);
  const search = { ...earlier.search, max_trials: 5, space: {} };
  const spec = { ...earlier, name: `${earlier.name}-next`, search };
  const { name } = spec;
  await cluster.startStudy(spec, { fresh: true });
  await cluster.trial(name, 1, (trial) => trial.hosts.length > 0);

  expect(await said(cluster.update(name, 'pause'))).toContain('Paused');
  await said(cluster.temporal('workflow', 'cancel', '--workflow-id', `${name}/trial-1`));
  expect(await cluster.trial(name, 1, hasEnded)).toMatchObject({ outcome: 'canceled' });
  expect(processesOf(spec.model.id)).toEqual([]);
  const paused = ['workflow', 'list', '--query', "RedlineStatus = 'paused'"];
  await eventually(async () => (await said(cluster.temporal(...paused))).includes(name));

  expect(await said(cluster.update(name, 'seed', { from: earlier.name }))).toContain('Imported 1');
  expect(await said(cluster.update(name, 'propose', { set: { tp: 64 } }), 1)).toMatch(/64/);
  expect(await said(cluster.update(name, 'propose', { sett: {} }), 1)).toContain('sett');
  expect(await said(cluster.update(name, 'propose', { set: { 'api-key': 'hunter2' } }), 1)).toContain(
    'secret',
  );
  await said(cluster.update(name, 'seed', { from: earlier.name }));
  await said(cluster.update(name, 'propose', { set: { tp: 1 } }));
  const status = ['workflow', 'query', '--workflow-id', name, '--name', 'status', '-o', 'json'];
  const [{ result: whilePaused }] = JSON.parse(await said(cluster.temporal(...status))).queryResult;
  expect([whilePaused.trials.length, whilePaused.queued.length]).toEqual([2, 1]);

  await said(cluster.update(name, 'resume'));
  const { baseline, best, trials } = await resultOf(spec);
  expect(trials[1].origin).toMatchObject({ study: earlier.name, trial: 1, differs: [] });
  expect([baseline.trial, best.trial, trials[2].purpose]).toEqual([2, 3, 'manual']);
});

test('a stopped study is retried with corrected flags, extended, and finished with the best so far', async () => {
  const search = { space: { 'tensor-parallel-size': [1, 2] } };
  const spec = simSpec({ args: { 'tensor-paralel-size': 2 }, search, seconds: 3 });
  await expect(cluster.runStudy(spec)).rejects.toThrow();

  const set = { 'tensor-paralel-size': null, 'tensor-parallel-size': 2 };
  await said(updateWithStart(spec, 'retry', { set }));
  const corrected = await resultOf(spec);
  expect(corrected.trials.map(({ outcome }) => outcome)).toEqual(['launch_failed', 'measured']);
  expect(corrected.baseline).toMatchObject({ trial: 2, args: { 'tensor-parallel-size': 2 } });

  expect(await said(updateWithStart(spec, 'extend', { trials: 3 }))).toContain('max_trials 4');
  await cluster.trial(spec.name, 3, isProbing);
  await said(cluster.update(spec.name, 'finish'));
  const finished = await resultOf(spec);
  expect(finished).toMatchObject({ status: 'completed', stop_reason: expect.stringContaining('operator') });
  expect(finished.best).not.toBeNull();
  expect(processesOf(spec.model.id)).toEqual([]);

  // Starting it once more measures nothing and changes nothing.
  expect(await cluster.runStudy(spec)).toEqual(storedResult(cluster.store, spec.name));
  expect(storedResult(cluster.store, spec.name).trials).toEqual(finished.trials);
});

test('a refused command leaves a canceled study canceled', async () => {
  const spec = simSpec({ args: { 'sim-load-seconds': 5 } });
  const handle = await cluster.startStudy(spec);
  await cluster.trial(spec.name, 1, () => true);
  await handle.cancel();
  await expect(handle.result()).rejects.toThrow();

  expect(await said(updateWithStart(spec, 'retry', { trial: 99 }), 1)).toContain('no trial 99');
  expect(await resultOf(spec)).toMatchObject({ status: 'canceled', trials: [{ outcome: 'canceled' }] });
});
