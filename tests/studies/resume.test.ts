import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import { eventually } from '../support/cli.js';
import { Cluster } from '../support/cluster.js';
import { scratchFolder } from '../support/files.js';
import { processesOf, simSpec, storedResult } from '../support/studies.js';

let cluster;
afterEach(() => cluster.stop());

const hasFinishedAProbe = (trial) => trial.probes.length > 0;

/** A baseline that takes several probes, as it starts far below its limit. */
const climbing = () => simSpec({ search: { sampling_u: [0, 6], max_probes: 3 }, seconds: 3 });

async function probesStarted(trialId) {
  const scheduled = (await cluster.events(trialId)).map(
    (event) => event.activityTaskScheduledEventAttributes,
  );
  return scheduled
    .filter((activity) => activity?.activityType.name === 'probe')
    .map(({ input }) => Number(Buffer.from(input.payloads.at(-1).data)));
}

test('after kill -9 of the worker the engine is gone, and the trial goes on from its next probe', async () => {
  cluster = await Cluster.start();
  const worker = await cluster.startWorker();
  const spec = climbing();
  const handle = await cluster.startStudy(spec);
  const { probes: before } = await cluster.trial(spec.name, 1, hasFinishedAProbe);

  worker.child.kill('SIGKILL');
  await eventually(() => processesOf(spec.model.id).length === 0, 15_000);
  await cluster.startWorker();

  const [trial] = (await handle.result()).trials;
  expect(trial).toMatchObject({ outcome: 'measured', failure: null });
  expect(trial.probes[0]).toEqual(before[0]);
  expect((await probesStarted(`${spec.name}/trial-1`)).filter((number) => number === 1)).toHaveLength(1);
});

test('a trial whose host leaves moves to another, and the files of both reach the store', async () => {
  cluster = await Cluster.start();
  await cluster.startWorker(['--role', 'control']);
  const store = scratchFolder();
  const host = (name) => cluster.startWorker(['--role', 'host', '--name', name], { store });
  const first = await host('first');
  const spec = climbing();
  const handle = await cluster.startStudy(spec);
  await cluster.trial(spec.name, 1, ({ launch }) => launch);
  expect((await cluster.redline('logs', spec.name)).stdout).toContain('GPU KV cache size');
  await cluster.trial(spec.name, 1, hasFinishedAProbe);

  first.child.kill('SIGTERM');
  await cluster.trial(spec.name, 1, ({ phase }) => phase.includes('no host is connected'));
  await host('second');
  await cluster.trial(spec.name, 1, ({ launch }) => launch.host === 'second.sim');
  await host('first');

  const [trial] = (await handle.result()).trials;
  expect(trial.outcome).toBe('measured');
  expect([trial.probes[0].host, trial.probes.at(-1).host]).toEqual(['first.sim', 'second.sim']);
  const files = join(cluster.store, spec.name, 'trials/1');
  expect(readFileSync(join(files, 'engine.log'), 'utf8')).toContain('GPU KV cache size');
  await eventually(() => existsSync(join(files, 'on-first.sim/probe-1.jsonl')));
});

test('a long study and its pool continue as new, and keep everything', async () => {
  cluster = await Cluster.start(['limit.historyCount.suggestContinueAsNew=40']);
  await cluster.startWorker();
  const search = { space: { 'tensor-parallel-size': [1, 2, 4] }, max_trials: 3 };
  const spec = simSpec({ args: { 'tensor-parallel-size': 4 }, search });
  const result = await cluster.runStudy(spec);

  expect(result.best.gpus).toBe(1);
  expect(result.trials.map(({ outcome }) => outcome)).not.toContain(null);
  expect(storedResult(cluster.store, spec.name)).toEqual(result);
  for (const id of [spec.name, 'pool/sim']) {
    const [started] = await cluster.events(id);
    expect(started.workflowExecutionStartedEventAttributes.continuedExecutionRunId).toBeTruthy();
  }
});
