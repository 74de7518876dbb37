import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, jest, test } from '@jest/globals';
import { GpusBusy } from '../../src/host/gpu-host.js';
import { procFile } from '../../src/host/process/launch.js';
import { eventually } from '../support/cli.js';
import { fakeNvidiaSmi } from '../support/fake-nvidia-smi/index.js';
import { scratchFolder } from '../support/files.js';
import {
  FAMILY,
  NEVER,
  envSeen,
  familyIn,
  foreignOf,
  grantOf,
  hostsWith,
  orphanedFamily,
  startOwner,
  survivors,
  useEnv,
} from './fixtures/index.js';

async function machine(gpus = 4, options = {}) {
  const smi = fakeNvidiaSmi({ gpus });
  useEnv(smi.env);
  const [host] = await hostsWith(options);
  return { smi, host };
}

describe('leases', () => {
  test('are exclusive between workers, all or nothing', async () => {
    const { smi, host } = await machine();
    const [other] = await hostsWith({ leaseWaitMs: 0 });
    const lease = await host.lease(grantOf('a', [1, 2]), 'a', NEVER);
    expect([await foreignOf(host), await foreignOf(other)]).toEqual([[], [1, 2]]);
    expect(statSync(smi.env.REDLINE_LOCK_DIR).mode & 0o7777).toBe(0o1777);

    const refused = other.lease(grantOf('b', [0, 1]), 'b', NEVER);
    await expect(refused).rejects.toThrow(GpusBusy);
    await expect(refused).rejects.toThrow('GPU 1 is locked');
    expect([await foreignOf(host), (await other.report()).leases]).toEqual([[], []]);
    await lease.close();
    await other.lease(grantOf('b', [0, 1]), 'b', NEVER);
    expect(await foreignOf(host)).toEqual([0, 1]);
  });

  test("skip others' processes and memory, but not their own", async () => {
    const gpus = [{ pids: [763] }, { 'memory.used': 900 }, { 'memory.used': 4 }, {}];
    const { smi, host } = await machine(gpus, { leaseWaitMs: 0 });
    await expect(host.lease(grantOf('a', [0, 1, 2]), 'a', NEVER)).rejects.toThrow(
      'GPU 0 is in use by process 763; GPU 1 has 900 MiB in use',
    );
    await host.lease(grantOf('b', [3]), 'b', NEVER);
    smi.set(3, { 'memory.used': 60_000, pids: [5] });
    expect(await foreignOf(host)).toEqual([0, 1]);

    smi.failWith('GPU is lost');
    expect(await foreignOf(host)).toEqual([0, 1, 2]);
    await expect(host.lease(grantOf('c', [2]), 'c', NEVER)).rejects.toThrow(
      /GPU 2 cannot be checked.*is lost/,
    );
  });

  test("REDLINE_GPU_IDLE_MIB allows for a desktop's memory", async () => {
    useEnv({ REDLINE_GPU_IDLE_MIB: '1000' });
    const { host } = await machine([{ 'memory.used': 900 }, { 'memory.used': 1100 }]);
    expect(await foreignOf(host)).toEqual([1]);
  });

  test('wait for memory, are reported meanwhile, and can be called off', async () => {
    const { smi, host } = await machine([{ 'memory.used': 60_000 }, { 'memory.used': 60_000 }]);
    const cancel = new AbortController();
    const waiting = host.lease(grantOf('a', [0]), 'a', NEVER);
    const canceled = host.lease(grantOf('b', [1]), 'b', cancel.signal);
    expect((await host.report()).leases).toEqual(['a', 'b']);
    cancel.abort(new Error('called off'));
    await expect(canceled).rejects.toThrow('called off');
    smi.set(0, { 'memory.used': 0 });
    await waiting;
    expect((await host.report()).leases).toEqual(['a']);
  });

  test('show a program its own GPUs alone', async () => {
    const { host } = await machine();
    const lease = await host.lease(grantOf('a', [1, 2, 3]), 'a', NEVER);
    expect(await envSeen(lease, [3, 1], { CUDA_VISIBLE_DEVICES: '0' })).toMatchObject({
      CUDA_VISIBLE_DEVICES: '3,1',
      CUDA_DEVICE_ORDER: 'PCI_BUS_ID',
    });
    expect((await envSeen(lease, [])).CUDA_VISIBLE_DEVICES).toBe('');
    await expect(envSeen(lease, [0])).rejects.toThrow('GPU 0 is not part of lease a');
    await expect(host.lease(grantOf('b', [0]), '../b', NEVER)).rejects.toThrow('is outside');
  });

  test('end with their host, and take their processes along', async () => {
    const { host } = await machine();
    const changed = jest.fn();
    host.onChange(changed);
    const lease = await host.lease(grantOf('a', [0]), 'a', NEVER);
    expect(changed).toHaveBeenCalledTimes(1);
    let output = '';
    lease.spawn({ argv: FAMILY, env: process.env, gpus: [0], onLine: (line) => (output += `${line}\n`) });
    const family = await familyIn(() => output);

    await Promise.all([host.close(), lease.close()]);
    expect([survivors(family), await foreignOf(host), changed.mock.calls.length]).toEqual([[], [], 2]);
    await expect(envSeen(lease, [0])).rejects.toThrow('has ended');
    await expect(host.lease(grantOf('b', [0]), 'b', NEVER)).rejects.toThrow('shutting down');
  });

  test("wait for a killed worker's processes to be gone", async () => {
    const { smi, host } = await machine();
    const { child, family } = await startOwner({
      lock: join(smi.env.REDLINE_LOCK_DIR, `${smi.uuids[0]}.lock`),
    });
    expect(await foreignOf(host)).toEqual([0]);
    child.kill('SIGKILL');
    await host.lease(grantOf('a', [0]), 'a', NEVER);
    expect(survivors(family)).toEqual([]);
  });
});

test('launches are recorded in the folder, and swept when a worker starts there', async () => {
  const { host } = await machine();
  const ledger = join(host.dir, '.launches');
  const lease = await host.lease(grantOf('a', [0]), 'a', NEVER);
  lease.spawn({ argv: ['sleep', '300'], env: process.env, gpus: [0] });
  const own = readdirSync(ledger);
  expect(own).toHaveLength(1);

  const family = await orphanedFamily(ledger);
  await hostsWith({ dir: host.dir });
  expect([survivors(family), readdirSync(ledger)]).toEqual([[], own]);
});

test('simulated hosts do not block each other, keep their ids and have no samples', async () => {
  useEnv({ CUDA_VISIBLE_DEVICES: '', REDLINE_LOCK_DIR: scratchFolder() });
  const dir = scratchFolder();
  const simOf = async (options) => (await hostsWith({ dir, simGpus: 2, leaseWaitMs: 0, ...options }))[1];
  const hosts = await Promise.all([{}, { worker: 'x' }, { dir: scratchFolder() }].map(simOf));
  const [lease] = await Promise.all(hosts.map((host) => host.lease(grantOf('a', [0]), 'a', NEVER)));
  const reports = await Promise.all(hosts.map((host) => host.report()));
  expect(new Set(reports.map((report) => report.machine)).size).toBe(3);
  expect((await simOf({})).gpus).toEqual(hosts[0].gpus);

  await lease.startSampling();
  expect([lease.gpuUsage(0, Date.now(), 1), existsSync(join(dir, 'a/gpu_util.csv'))]).toEqual([[], false]);
});

describe('samples', () => {
  const rowsOf = (lease) => readFileSync(join(lease.folder, 'gpu_util.csv'), 'utf8').trim().split('\n');

  function samplersOf(smi) {
    return readdirSync('/proc').filter((pid) => procFile(pid, 'cmdline').includes(smi.statePath));
  }

  test("cover the lease's GPUs, in UTC, over every attempt", async () => {
    useEnv({ TZ: 'Asia/Tokyo' });
    const { smi, host } = await machine();
    const placements = [
      { role: 'prefill', gpus: [1] },
      { role: 'decode', gpus: [3] },
    ];
    const lease = await host.lease({ id: 'a', host: host.name, placements }, 'trial', NEVER);
    smi.set(1, { 'utilization.gpu': 90, 'memory.used': 100, 'power.draw': 600 });
    smi.set(3, { 'power.draw': null });
    const from = Date.now();
    await lease.startSampling();
    await eventually(() => existsSync(join(lease.folder, 'gpu_util.csv')) && rowsOf(lease).length >= 5);
    expect(lease.gpuUsage(from, from + 60_000, 1000).map(Object.values)).toEqual([
      [1, 'prefill', 90, 100, 600, 36],
      [3, 'decode', 0, 0, null, null],
    ]);
    expect(samplersOf(smi)).toHaveLength(1);
    await lease.close();
    expect(samplersOf(smi)).toEqual([]);

    const again = await host.lease(grantOf('b', [0]), 'trial', NEVER);
    await again.startSampling();
    await eventually(() => again.gpuUsage(from, Date.now(), 1)[0].util_pct === 0);
    await again.close();
    const [header, ...rows] = rowsOf(again);
    expect(header).toBe(
      'timestamp_iso,gpu_index,util_pct,mem_used_MiB,mem_total_MiB,sm_clock_MHz,power_W,temperature_C',
    );
    expect([...new Set(rows.map((row) => row.replace(/^[\d-]+T[\d:.]+Z,/, '')))]).toEqual([
      '1,90,100,81559,345,600,33',
      '3,0,0,81559,345,,33',
      '0,0,0,81559,345,70.32,33',
    ]);
  });

  test('a sampler that dies fails nothing, and is started again', async () => {
    const { smi, host } = await machine();
    const lease = await host.lease(grantOf('a', [0]), 'a', NEVER);
    smi.failWith('Unable to determine the device handle');
    await lease.startSampling();
    expect(lease.gpuUsage(0, Date.now(), 1)[0].util_pct).toBeNull();
    smi.failWith(null);
    await eventually(() => lease.gpuUsage(0, Date.now(), 1)[0].util_pct === 0);
  });
});
