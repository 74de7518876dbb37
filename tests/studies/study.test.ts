import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { eventually } from '../support/cli.js';
import { Cluster, isProbing, studyArguments } from '../support/cluster.js';
import { scratchFile, scratchFolder } from '../support/files.js';
import { processesOf, simSpec, specFile, storedResult } from '../support/studies.js';

let cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
  await cluster.startWorker();
});
afterAll(() => cluster.stop());

describe('started with the temporal program', () => {
  test('a study finds the config with the most requests per GPU, and stores it with its files', async () => {
    const space = { 'tensor-parallel-size': [1, 2] };
    const spec = simSpec({ args: { 'tensor-parallel-size': 2 }, search: { space, max_trials: 2 } });
    expect((await cluster.temporal('workflow', 'start', ...studyArguments(spec))).code).toBe(0);
    const { stdout } = await cluster.temporal('workflow', 'result', '-w', spec.name, '-o', 'json');

    const { result } = JSON.parse(stdout);
    expect(result).toMatchObject({
      status: 'completed',
      simulated: true,
      baseline: { trial: 1, gpus: 2 },
      best: { trial: 2, gpus: 1, args: { 'tensor-parallel-size': 1 }, pass_rate: 1 },
    });
    expect(result.best.request_rate).toBeCloseTo(40, -0.5);
    expect(result.best.command).toContain('--tensor-parallel-size 1');
    expect(result.gain.ratio).toBeCloseTo(2);
    expect(result.gpu_seconds).toBeGreaterThan(3);
    expect(storedResult(cluster.store, spec.name).best).toEqual(result.best);
    const files = join(cluster.store, spec.name, 'trials/2');
    expect(readFileSync(join(files, 'engine.log'), 'utf8')).toContain('GPU KV cache size');
    expect(existsSync(join(files, 'probe-1.jsonl'))).toBe(true);
    expect(processesOf(spec.model.id)).toEqual([]);
  });

  test('a bad spec fails the workflow with every problem, by key', async () => {
    const spec = simSpec({ slo: { tpot_ms: -1 }, hardwear: {} });
    const { code, stdout } = await cluster.temporal('workflow', 'execute', ...studyArguments(spec));
    expect(code).toBe(1);
    expect(stdout).toMatch(/slo\.tpot_ms/);
    expect(stdout).toMatch(/hardwear/);
  });

  test('a bad trace fails it with file and line, before any launch', async () => {
    const row = '{"timestamp": 0, "input_length": 5, "output_length": 5, "hash_ids": [1]}';
    const path = scratchFile('bad.jsonl', `${row}\n${row.replace('5', '"many"')}\n`);
    const spec = simSpec({ trace: { path } });
    const { code, stdout } = await cluster.temporal('workflow', 'execute', ...studyArguments(spec));
    expect(code).toBe(1);
    expect(stdout).toContain(`${path}:2`);
    expect(storedResult(cluster.store, spec.name)).toBeNull();
  });

  test.each([[null], ['text'], [[]]])('the input %j fails it too', async (input) => {
    const started = studyArguments(simSpec(), specFile(input));
    expect((await cluster.temporal('workflow', 'execute', ...started)).code).toBe(1);
  });
});

describe('failures are results with names', () => {
  test('an engine that runs out of memory under load has crashed, and has no score', async () => {
    const spec = simSpec({ args: { 'sim-oom-above-seqs': 12 }, search: { sampling_u: [8, 10], space: {} } });
    const { status, best, trials } = await cluster.runStudy(spec);
    expect([status, best]).toEqual(['no_feasible_config', null]);
    expect(trials[0]).toMatchObject({ outcome: 'crashed', score: null, failure: { kind: 'out_of_memory' } });
    expect(trials[0].failure.log_lines.join()).toContain('CUDA out of memory');
    expect(trials[0].probes.at(-1).verdict).toBe('void');
  });

  test.each([
    [1, 'measured', 2],
    [9, 'launch_failed', 4],
  ])('%i passing launch faults end as %s after %i launches', async (faults, outcome, launches) => {
    const counter = join(scratchFolder(), 'launches');
    const spec = simSpec({
      args: { 'sim-fail-launches': faults, 'sim-launch-file': counter },
      search: { space: {} },
    });
    await (await cluster.startStudy(spec)).result().catch(() => undefined);
    expect(storedResult(cluster.store, spec.name).trials[0].outcome).toBe(outcome);
    expect(readFileSync(counter)).toHaveLength(launches);
  });

  test('a mistyped flag stops the study at once, and the corrected spec may take its name', async () => {
    const spec = simSpec({ args: { 'max-num-sqs': 8 }, search: { max_trials: 5 } });
    const file = specFile(spec);
    const failed = await cluster.redline('run', file);
    expect(failed.code).toBe(1);
    expect(failed.stdout + failed.stderr).toContain('--max-num-sqs');
    const { status, trials } = storedResult(cluster.store, spec.name);
    expect(status).toBe('failed');
    expect(trials).toMatchObject([{ outcome: 'launch_failed', failure: { kind: 'bad_flag' } }]);

    writeFileSync(
      file,
      JSON.stringify({ ...spec, engine: { kind: 'sim' }, search: { ...spec.search, max_trials: 1 } }),
    );
    const corrected = await cluster.redline('run', file, '--json');
    expect(JSON.parse(corrected.stdout).trials).toMatchObject([{ id: 1, outcome: 'measured' }]);
  });

  test('a baseline with no room for its cache is cured by a move', async () => {
    const space = { 'gpu-memory-utilization': [0.1, 0.9] };
    const spec = simSpec({ args: { 'gpu-memory-utilization': 0.1 }, search: { space, max_trials: 2 } });
    const { trials, best } = await cluster.runStudy(spec);
    expect(trials.map(({ outcome }) => outcome)).toEqual(['launch_failed', 'measured']);
    expect(best.args).toEqual({ 'gpu-memory-utilization': 0.9 });
  });
});

describe.each([
  ['cancel', 'canceled'],
  ['terminate', 'running'],
])('after a %s', (verb, storedStatus) => {
  test('the engine is gone, and a new start goes on with the same trial', async () => {
    const spec = simSpec({ seconds: 4 });
    await cluster.startStudy(spec);
    await cluster.trial(spec.name, 1, isProbing);
    expect(processesOf(spec.model.id)).not.toEqual([]);

    await cluster.temporal('workflow', verb, '--workflow-id', spec.name);
    await eventually(() => processesOf(spec.model.id).length === 0, 15_000);
    await cluster.temporal('workflow', 'result', '--workflow-id', spec.name);
    expect(storedResult(cluster.store, spec.name).status).toBe(storedStatus);
    expect((await cluster.runStudy(spec)).trials).toMatchObject([{ id: 1, outcome: 'measured' }]);
  });
});
