import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { eventually } from '../support/cli.js';
import { Cluster } from '../support/cluster.js';
import { scratchFolder } from '../support/files.js';
import { processesOf, shortTrace, simSpec, specFile, storedResult } from '../support/studies.js';

let cluster, worker;
beforeAll(async () => {
  cluster = await Cluster.start();
  worker = await cluster.startWorker();
});
afterAll(() => cluster.stop());

const onGpus = (gpus) => ({ name: `tp${gpus}`, engine: { args: { 'tensor-parallel-size': gpus } } });

/** Every candidate passes at the top of the load range, so fewer GPUs win. */
function compareSpec(candidates, windows, path = undefined) {
  const { name, model, engine, slo } = simSpec();
  return { name, model, engine, slo, trace: { path, windows }, search: { sampling_u: [0, 1] }, candidates };
}

test('three candidates on seven windows survive a killed worker', async () => {
  const windows = Array.from({ length: 7 }, (_, day) => ({
    name: `day ${day}`,
    start: day * 0.3,
    duration: 0.3,
  }));
  const spec = compareSpec([4, 2, 1].map(onGpus), windows, shortTrace(3));
  const start = ['--type', 'compare', '--task-queue', 'redline', '--workflow-id', spec.name];
  expect((await cluster.temporal('workflow', 'start', ...start, '--input-file', specFile(spec))).code).toBe(
    0,
  );
  const measured = () => storedResult(cluster.store, spec.name)?.cells.filter(({ figures }) => figures) ?? [];
  await eventually(() => measured().length >= 3, 60_000);
  const before = measured();
  worker.child.kill('SIGKILL');
  await worker.ended;
  await cluster.startWorker();

  const changed = await cluster.redline('compare', specFile(spec), '--set', 'slo.ttft_ms=900');
  expect(changed).toMatchObject({ code: 2, stderr: expect.stringContaining('slo.ttft_ms: 1000 -> 900') });
  const { code, stdout, stderr } = await cluster.redline('compare', specFile(spec), '--json');
  expect([code, stderr]).toEqual([0, expect.stringContaining('Re-attached')]);
  const result = JSON.parse(stdout);
  expect(result).toMatchObject({ status: 'completed', simulated: true, baseline: 'tp4', best: 'tp1' });
  expect(result.candidates.map(({ wins, scored, gain }) => [wins, scored, gain?.ratio.toFixed(2)])).toEqual([
    [0, 7, undefined],
    [0, 7, '2.00'],
    [7, 7, '4.00'],
  ]);
  expect(result.cells).toEqual(expect.arrayContaining(before));
  expect(result.trials).toHaveLength(3);
  const folder = join(cluster.store, spec.name);
  const { alone, probes } = JSON.parse(readFileSync(join(folder, 'trials/1/trial.json'), 'utf8'));
  expect([alone, probes.filter(({ verdict }) => verdict === 'pass').length]).toEqual([true, 7]);
  expect(readFileSync(join(folder, 'report.md'), 'utf8')).toMatch(/^\| day 6 \|.*\| tp1/m);
  expect(processesOf(spec.model.id)).toEqual([]);
}, 180_000);

test("a study's winner is compared on a file a day, and a broken candidate is missing", async () => {
  const study = simSpec({ args: { 'max-num-seqs': 77 }, seconds: 0.5 });
  const halved = shortTrace(0.25, 2);
  const windows = [shortTrace(0.5), halved].map((path, day) => ({ name: `day ${day}`, path }));
  const broken = { name: 'broken', engine: { args: { 'no-such-flag': 1 } } };
  const spec = compareSpec([{ name: 'tuned', best_of: study.name }, broken], windows);
  const run = async (name = spec.name) =>
    cluster.client.workflow.execute('compare', {
      workflowId: name,
      taskQueue: 'redline',
      args: [{ ...spec, name }],
    });
  const refusal = (promise) => promise.catch((error) => error.cause.message);
  expect(await refusal(run())).toMatch(/candidates\.0\.best_of: .* is neither a study/);
  await cluster.runStudy(study);
  const moved = { ...study, trace: { ...study.trace, path: shortTrace(0.5) } };
  expect((await cluster.runStudy(moved)).trials).toHaveLength(1);
  expect(await refusal(run(study.name))).toMatch(/is a study, not a comparison/);

  const { rows, cells, candidates, trials } = await run();
  expect(trials).toHaveLength(2);
  expect(rows[0].config.args).toEqual({ 'max-num-seqs': 77 });
  expect(cells.map(({ state, figures }) => figures?.requests ?? state)).toEqual([
    20,
    10,
    'missing',
    'missing',
  ]);
  expect(candidates[1]).toMatchObject({ mean_request_rate_per_gpu: null, gain: null });
  expect(await refusal(cluster.runStudy({ ...study, name: spec.name }))).toMatch(
    /is a comparison, not a study/,
  );

  // Again, with one file moved: only what is missing is tried.
  renameSync(halved, (windows[1].path = join(scratchFolder(), 'moved.jsonl')));
  expect((await run()).cells.map(({ reused }) => reused)).toEqual([true, true, false, false]);
  windows[1].path = shortTrace(0.25, 3);
  expect(await refusal(run())).toMatch(/exists with other settings:\n {2}day 1: its traffic/);
});
