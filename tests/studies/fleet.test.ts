import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { builtFile } from '../../src/system/paths.js';
import { eventually } from '../support/cli.js';
import { Cluster, hasEnded } from '../support/cluster.js';
import { fakeNvidiaSmi } from '../support/fake-nvidia-smi/index.js';
import { scratchFolder } from '../support/files.js';
import { processesOf, simSpec } from '../support/studies.js';

let cluster;
const h100 = fakeNvidiaSmi({ gpus: 4 });
const l40s = fakeNvidiaSmi({ gpus: [{ name: 'NVIDIA L40S' }] });

beforeAll(async () => {
  cluster = await Cluster.start();
  await Promise.all([
    cluster.startWorker(['--name', 'big', '--sim-gpus', '0'], { env: h100.env }),
    cluster.startWorker(['--name', 'small', '--role', 'host', '--sim-gpus', '0'], {
      env: l40s.env,
      store: scratchFolder(),
    }),
  ]);
});
afterAll(() => cluster.stop());

/** The simulator under vLLM's name, so that it is given the fake machine's GPUs. */
const vllmSpec = (options) =>
  simSpec({ ...options, engine: { kind: 'vllm', command: [process.execPath, builtFile('sim/main.js')] } });

test('trials share a host, on one kind of GPU, with samples', async () => {
  const spec = vllmSpec({
    args: { 'tensor-parallel-size': 2, 'sim-load-seconds': 1 },
    search: { space: {}, max_trials: 3 },
  });
  const handle = await cluster.startStudy(spec);
  await cluster.trial(spec.name, 1, (trial) => trial.hosts.length > 0);
  await handle.executeUpdate('pause');
  await cluster.trial(spec.name, 1, hasEnded);
  for (const sequences of [64, 128]) {
    await handle.executeUpdate('propose', { args: [{ set: { tp: 1, 'max-num-seqs': sequences } }] });
  }
  await handle.executeUpdate('resume');
  const { study, trials } = await handle.result();

  expect(study.hardware.gpu_kind).toBe('NVIDIA H100 80GB HBM3');
  expect(new Set(trials.flatMap(({ hosts }) => hosts)).size).toBe(1);
  const [baseline, second, third] = trials.map(({ probes, launch }) => ({
    from: Date.parse(probes[0].started_at),
    to: Date.parse(probes.at(-1).started_at) + probes.at(-1).elapsed_s * 1000,
    gpus: launch.processes[0].gpus,
  }));
  expect(trials.map(({ alone }) => alone)).toEqual([true, false, false]);
  expect(Math.max(second.from, third.from)).toBeLessThan(Math.min(second.to, third.to));
  expect(second.gpus).not.toEqual(third.gpus);

  expect(trials[0].probes[0].gpus).toMatchObject([
    { gpu: 0, role: 'server', mean_power_w: 70.32 },
    { gpu: 1 },
  ]);
  const [header, first] = readFileSync(join(cluster.store, spec.name, 'trials/1/gpu_util.csv'), 'utf8').split(
    '\n',
  );
  expect(header).toBe(
    'timestamp_iso,gpu_index,util_pct,mem_used_MiB,mem_total_MiB,sm_clock_MHz,power_W,temperature_C',
  );
  expect(Date.parse(first.split(',')[0])).toBeLessThan(baseline.from - 1000);
  expect(processesOf('-lms').filter((pid) => processesOf(h100.statePath).includes(pid))).toEqual([]);
});

test('a study says what it waits for, and goes on when someone else frees the GPU', async () => {
  l40s.set(0, { 'memory.used': 30_000, pids: [4242] });
  const pool = cluster.client.workflow.getHandle('pool/NVIDIA L40S');
  await eventually(async () => (await pool.query('pool')).hosts[0].gpus[0].foreign);
  const onL40s = vllmSpec({ hardware: { gpu_kind: 'L40S' } });
  const tooLarge = vllmSpec({ args: { 'tensor-parallel-size': 8 } });
  const unknown = vllmSpec({ hardware: { gpu_kind: 'B200' } });
  const [handle, ...others] = await Promise.all(
    [onL40s, tooLarge, unknown].map((spec) => cluster.startStudy(spec)),
  );

  await cluster.trial(tooLarge.name, 1, ({ phase }) => /8 x NVIDIA H100.*the largest has 4/.test(phase));
  await eventually(async () => /B200.*NVIDIA L40S/.test((await cluster.status(unknown.name)).waiting_for));
  await cluster.trial(onL40s.name, 1, ({ phase }) => phase.includes('someone else'));
  expect(processesOf(onL40s.model.id)).toEqual([]);

  l40s.set(0, { 'memory.used': 0, pids: [] });
  expect((await handle.result()).study.hardware.gpu_kind).toBe('NVIDIA L40S');
  await Promise.all(others.map((other) => other.cancel()));
});
