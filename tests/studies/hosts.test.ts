import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { builtFile } from '../../src/system/paths.js';
import { eventually } from '../support/cli.js';
import { Cluster, hasEnded, isProbing } from '../support/cluster.js';
import { fakeNvidiaSmi } from '../support/fake-nvidia-smi/index.js';
import { scratchFolder } from '../support/files.js';
import { processesOf, simSpec } from '../support/studies.js';

let cluster;
const smi = fakeNvidiaSmi({ gpus: 2 });
const workers = new Map();

/** Each has one simulated GPU, and one of the fake machine's. */
async function startHost(number) {
  const args = ['--name', `h${number}`, '--role', 'host', '--sim-gpus', '1', '--gpus', `${number - 2}`];
  const options = { env: smi.env, store: scratchFolder() };
  workers.set(
    `h${number}`,
    await cluster.startWorker([...args, '--advertise', `127.0.0.${number}`], options),
  );
}

beforeAll(async () => {
  cluster = await Cluster.start();
  await Promise.all([cluster.startWorker(['--role', 'control']), startHost(2), startHost(3)]);
});
afterAll(() => cluster.stop());

const onTwoHosts = (options) => simSpec({ hardware: { gpus: 2 }, ...options });
const stored = (spec, path) => readFileSync(join(cluster.store, spec.name, 'trials/1', path), 'utf8');
const valueOf = ({ argv }, flag) => argv[argv.indexOf(flag) + 1];
const SIM = [process.execPath, builtFile('sim/main.js')];

test('roles sit on different hosts, and two studies that need both take turns', async () => {
  const writing = ['sh', '-c', 'echo {} >> {trial_dir}/events.jsonl; exec "$@"', 'sh', ...SIM];
  const counters = [
    { name: 'starts', log: 'startup complete' },
    { name: 'events', file: '{trial_dir}/events.jsonl' },
  ];
  const split = onTwoHosts({ engine: { command: writing, counters, roles: { prefill: {}, decode: {} } } });
  const crashing = { prefill: {}, decode: { args: { 'sim-crash-after-requests': 30 } } };
  const doomed = onTwoHosts({ engine: { roles: crashing } });
  const [result] = await Promise.all([cluster.runStudy(split), cluster.startStudy(doomed)]);

  const [{ outcome, launch, hosts }] = result.trials;
  expect(outcome).toBe('measured');
  const placed = launch.processes.map((one) => [one.role, one.host, valueOf(one, '--host')]);
  const addressOf = (host) => `127.0.0.${host[1]}`;
  expect(placed).toEqual([
    ['prefill', hosts[1], addressOf(hosts[1])],
    ['router', hosts[1], '127.0.0.1'],
    ['decode', hosts[0], addressOf(hosts[0])],
  ]);
  expect(launch.counters).toEqual({ starts: 2, events: 2 });
  expect(stored(split, 'engine.log')).toMatch(/\[decode-0\].*startup complete/);

  const { failure } = await cluster.trial(doomed.name, 1, hasEnded);
  expect(failure).toMatchObject({
    role: 'decode',
    message: expect.stringMatching(/^decode-0: .*illegal memory/),
  });
  expect([split, doomed].flatMap(({ model }) => processesOf(model.id))).toEqual([]);
});

test('one engine spans hosts, with the samples of both, and starts over when one is lost', async () => {
  const spec = onTwoHosts({ args: { tp: 2 }, engine: { kind: 'vllm', command: SIM }, seconds: 3 });
  const handle = await cluster.startStudy(spec);
  const peer = (await cluster.trial(spec.name, 1, isProbing)).hosts[0].slice(0, 2);
  workers.get(peer).child.kill('SIGTERM');
  await cluster.trial(spec.name, 1, ({ phase }) => phase?.includes('--advertise (1)'));
  await eventually(() => processesOf(spec.model.id).length === 0);
  await startHost(Number(peer[1]));

  const [{ outcome, launch, hosts, probes }] = (await handle.result()).trials;
  expect(outcome).toBe('measured');
  expect(probes.map(({ verdict }) => verdict)).not.toContain('fail');
  expect(launch.processes.map((one) => valueOf(one, '--node-rank'))).toEqual(['0', '1']);
  expect(probes.at(-1).gpus).toMatchObject(hosts.toReversed().map((host) => ({ host, mean_power_w: 70.32 })));
  expect(stored(spec, 'engine.log')).toMatch(/\[server-0-node-1\].*Joined node 0/);
  expect(stored(spec, `on-${hosts[0]}/gpu_util.csv`)).toContain('70.32');
});
