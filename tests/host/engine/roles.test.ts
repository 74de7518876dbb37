import { appendFileSync, readFileSync } from 'node:fs';
import { describe, expect, jest, test } from '@jest/globals';
import { spawnFault } from '../../../src/host/engine/engine-process.js';
import { findingLines } from '../../../src/report/findings.js';
import { missedExpectation } from '../../../src/study/counters.js';
import { builtFile } from '../../../src/system/paths.js';
import { scratchFile } from '../../support/files.js';
import { processesOf } from '../../support/studies.js';
import { bench, FAKE_ENGINE, planOf, probe } from './harness.js';

jest.setTimeout(60_000);

const ROUTER = [process.execPath, builtFile('sim/router-main.js')];
const portOf = ({ argv }) => argv[argv.indexOf('--port') + 1];

describe('a split', () => {
  test('serves through its router, pays for the transfer, and reports what ran', async () => {
    const rows = scratchFile('rows.jsonl', '{"event":"snapshot","bytes":100}\n');
    const counters = [
      { name: 'prompts', role: 'prefill', metric: 'vllm:prompt_tokens_total', at_least: 1 },
      { name: 'starts', role: 'decode', log: 'startup complete', at_most: 1 },
      { name: 'fallbacks', log: 'falling back', never: true },
      { name: 'bytes', file: rows, where: { event: 'snapshot' }, sum: 'bytes' },
      { name: 'calls', file: '{trial_dir}/{role}.jsonl', at_least: 1 },
    ];
    const roles = {
      prefill: {},
      decode: { replicas: 2, args: { 'sim-transfer-slowdown': 30, 'block-size': 64 } },
    };
    const gpuUsage = () => [{ gpu: 4, peak_memory_mib: 81559 - 2048 }];
    const site = bench('sim', { roles, counters }, { gpuUsage });
    const engine = await site.launch();
    appendFileSync(
      rows,
      '{"event":"snapshot","bytes":7}\r\nnoise\n{"event":"other","bytes":1}\n{"event":"snap',
    );
    const first = await probe(engine, planOf(1));
    appendFileSync(rows, 'shot","bytes":5}\n');
    const second = await probe(engine, planOf(0.5), 2);

    expect(first).toMatchObject({ failure: null, observation: { requests: 10, passed: 10 } });
    expect(first.observation.ttft_ms.p50).toBeGreaterThan(300);
    expect(first.observation.counters).toMatchObject({ starts: 0, fallbacks: 0, bytes: 7, calls: null });
    expect(first.observation.counters.prompts).toBeGreaterThanOrEqual(400);
    const [, ...decoders] = engine.launch.processes.slice(0, -1);
    for (const decoder of decoders) {
      const metrics = await (await fetch(`http://127.0.0.1:${portOf(decoder)}/metrics`)).text();
      expect(Number(/generation_tokens_total\{.*\} (\d+)/.exec(metrics)[1])).toBeGreaterThan(20);
    }
    expect(site.read('engine.log')).toMatch(/(startup complete[^]*){3}\[router-0\].*Routing/);

    const trial = { launch: engine.launch, probes: [first.observation, second.observation] };
    expect(missedExpectation(site.spec, trial)).toBe(
      'it did not exercise the intended path: starts was 2, expected at most 1; calls was not found, expected at least 1',
    );
    expect(findingLines(site.spec, trial)).toEqual([
      'prefill on GPU 3',
      'decode on GPU 4: 2 GiB free once ready',
      'decode on GPU 5',
      'decode runs with block-size 16, not 64',
      expect.stringMatching(/^prompts: \d+ /),
      'starts: 2 (start-up 2, probe 1: 0, probe 2: 0); MISSED: expected at most 1',
      'fallbacks: 0 (start-up 0, probe 1: 0, probe 2: 0)',
      'bytes: 12 (start-up 0, probe 1: 7, probe 2: 5)',
      'calls: its file was never found; MISSED: expected at least 1',
    ]);
  });

  test.each([
    ['decode', { 'sim-crash-after-requests': 14 }, 'exited', /^decode-0: .*illegal memory access/],
    ['prefill', { 'sim-hang-after-requests': 14 }, 'hang', /^prefill-0: .*made no token/],
  ])('names the %s role when it fails under load', async (role, args, kind, message) => {
    const model = `model-of-${role}-${process.pid}`;
    const site = bench(
      'sim',
      { roles: { prefill: {}, decode: {}, [role]: { args } } },
      { model, hangMs: 1000 },
    );
    const engine = await site.launch();
    const { observation, failure } = await probe(engine, planOf(59));
    expect(failure).toMatchObject({ role, kind, message: expect.stringMatching(message) });
    expect(observation.ended).toBe('engine_died');
    await engine.stop();
    expect(processesOf(model)).toEqual([]);
  });

  test('starts no router when a worker fails to launch', async () => {
    const site = bench('sim', { roles: { prefill: { args: { 'no-such-flag': 1 } }, decode: {} } });
    await expect(site.launch()).rejects.toMatchObject({
      failure: { role: 'prefill', kind: 'bad_flag' },
      wasHealthy: false,
    });
    expect(site.read('engine.log')).not.toContain('[router-0]');
  });
});

test('replicas stand behind a router of your own, each with its environment', async () => {
  const seen = scratchFile('seen', '');
  const script = `echo "$ALL $URLS $*" > ${seen}; exec ${ROUTER.join(' ')} --port {port} --server "$1" --server "$2" "$3" "$4"`;
  const router = {
    command: ['sh', '-c', script, 'sh', '{server_urls...}'],
    args: { policy: 'round_robin' },
    env: { URLS: '{server_urls}' },
  };
  const site = bench('vllm', {
    command: FAKE_ENGINE,
    args: { 'max-num-seqs': 4 },
    env: { ALL: 'shared', VLLM_API_KEY: 'the-key' },
    roles: { server: { replicas: 2, env: { OWN: '{role}/{replica}' } }, router },
  });
  const engine = await site.launch();
  const urls = engine.launch.processes.slice(0, 2).map((server) => `http://127.0.0.1:${portOf(server)}`);
  expect(readFileSync(seen, 'utf8')).toBe(
    `shared ${urls.join(',')} ${urls.join(' ')} --policy round_robin\n`,
  );
  expect(site.read('engine.log')).toMatch(/^\[server-1\].*"OWN":"server\/1"/m);
  expect((await probe(engine, planOf(1))).observation.passed).toBe(10);
});

test('only a program that is not there is not found', () => {
  const kinds = ['ENOENT', 'EACCES', 'EAGAIN', 'EMFILE', 'E2BIG'].map((code) =>
    spawnFault(`spawn vllm ${code}`),
  );
  expect(kinds).toEqual(['command_not_found', 'command_not_found', 'host_busy', 'host_busy', 'exited']);
});
