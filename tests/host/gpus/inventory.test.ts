import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { fakeNvidiaSmi } from '../../support/fake-nvidia-smi/index.js';
import { scratchFile, scratchFolder } from '../../support/files.js';
import { NEVER, envSeen, foreignOf, grantOf, hostsWith, useEnv } from '../fixtures/index.js';

const indicesOf = (hosts) => hosts.map((host) => [host.gpuKind, host.gpus.map((gpu) => gpu.index)]);
const H100 = 'NVIDIA H100 80GB HBM3';

describe('NVIDIA GPUs', () => {
  test('each kind is a host, with its islands', async () => {
    const topology = 'GPU0\t X \tSYS\tSYS\nGPU1\tSYS\t X \tNV4\nGPU2\tSYS\tNV4\t X ';
    const smi = fakeNvidiaSmi({ gpus: [{ name: 'NVIDIA GB10', 'memory.total': null }, {}, {}], topology });
    useEnv(smi.env);
    const hosts = await hostsWith({ simGpus: 2 });
    expect(indicesOf(hosts)).toEqual([
      ['NVIDIA GB10', [0]],
      [H100, [1, 2]],
      ['sim', [0, 1]],
    ]);
    expect(hosts.map((host) => host.gpus[0].memory_mib)).toEqual([null, 81_559, 81_920]);
    expect(hosts[1].gpus[1]).toEqual({
      index: 2,
      id: smi.uuids[2],
      kind: H100,
      memory_mib: 81_559,
      island: 1,
    });
  });

  test('--gpus and CUDA_VISIBLE_DEVICES narrow them', async () => {
    const smi = fakeNvidiaSmi({ gpus: 4 });
    useEnv({ ...smi.env, CUDA_VISIBLE_DEVICES: `3, ${smi.uuids[1].slice(0, 12)},-1,0` });
    expect(indicesOf(await hostsWith())).toEqual([[H100, [1, 3]]]);
    expect(indicesOf(await hostsWith({ gpus: [3] }))).toEqual([[H100, [3]]]);
    await expect(hostsWith({ gpus: [1, 2] })).rejects.toThrow('there is no GPU 2; this worker can see 1, 3');
  });

  test.each([
    ['0,7', [{}], /"7" does not name one/],
    ['GPU-', [{}, {}], /"GPU-" does not name one/],
    ['0', [{}, { name: 'NVIDIA L4' }], /CUDA_DEVICE_ORDER/],
  ])(
    'CUDA_VISIBLE_DEVICES=%s is refused where it is unclear',
    async (CUDA_VISIBLE_DEVICES, gpus, message) => {
      useEnv({ ...fakeNvidiaSmi({ gpus }).env, CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER: undefined });
      await expect(hostsWith()).rejects.toThrow(message);
    },
  );

  test('a broken nvidia-smi is an error, unless GPUs are switched off', async () => {
    const smi = fakeNvidiaSmi();
    smi.failWith('Driver/library version mismatch');
    useEnv(smi.env);
    await expect(hostsWith()).rejects.toThrow('nvidia-smi failed: Driver/library version mismatch');
    useEnv({ CUDA_VISIBLE_DEVICES: '' });
    expect(indicesOf(await hostsWith())).toEqual([['cpu', [0]]]);
  });

  test('without nvidia-smi the machine counts as one GPU', async () => {
    useEnv({ PATH: scratchFolder(), REDLINE_LOCK_DIR: scratchFolder(), CUDA_VISIBLE_DEVICES: undefined });
    expect(indicesOf(await hostsWith())).toEqual([['cpu', [0]]]);
    await expect(hostsWith({ gpus: [0] })).rejects.toThrow('this worker can see none');
  });
});

describe('a devices file', () => {
  const head = 'kind: AMD MI300X\nmemory_mib: 196608\nvisibility_variable: ROCR_VISIBLE_DEVICES\n';

  test("describes another vendor's devices, which are checked, shown and sampled", async () => {
    useEnv({ REDLINE_LOCK_DIR: scratchFolder() });
    const text = `\uFEFF${head}devices: [0, 1, { index: 2, island: 1 }]\nsampler: [./sample, 9000]\n`;
    const devicesFile = scratchFile('devices.yaml', text.replaceAll('\n', '\r\n'));
    const script = '#!/bin/sh\nt=$(date -u +%FT%TZ)\necho "$t,0,0,$1,,,,\n$t,1,7,0,,,,\n$t,2,9,0,,,,"\n';
    writeFileSync(join(dirname(devicesFile), 'sample'), script, { mode: 0o755 });

    const [host] = await hostsWith({ devicesFile });
    expect(host.gpus[2]).toMatchObject({ index: 2, kind: 'AMD MI300X', memory_mib: 196_608, island: 1 });
    expect(await foreignOf(host)).toEqual([0]);
    const lease = await host.lease(grantOf('a', [1, 2]), 'a', NEVER);
    await lease.startSampling();
    expect((await envSeen(lease, [1, 2])).ROCR_VISIBLE_DEVICES).toBe('1,2');
    expect(lease.gpuUsage(0, Date.now(), 1).map((usage) => usage.util_pct)).toEqual([7, 9]);
  });

  test.each([
    [
      `${head}devices: [0, 0]\nsampler: rocm-smi -a`,
      /yaml:4: devices: .*twice\n.*yaml:5: sampler: must be a list/,
    ],
    [`${head}devices: [0]\nsampeler: [x]`, /Unrecognized key: "sampeler"/],
    [`${head}devices: [0`, /devices\.yaml:4: /],
    ['', /expected object/],
    [`${head}devices: [0]\nsampler: [echo, hello]`, /echo gave no sample of device 0: hello/],
  ])('is refused with the cause (%#)', async (text, message) => {
    await expect(hostsWith({ devicesFile: scratchFile('devices.yaml', text) })).rejects.toThrow(message);
  });
});
