import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, jest, test } from '@jest/globals';
import { eventually } from '../../support/cli.js';
import { bench, FAKE_ENGINE, isRunning, planOf, probe } from './harness.js';

jest.setTimeout(60_000);

const fake = (faults = '', { env = {}, ...engine } = {}, options = {}) =>
  bench('vllm', { command: FAKE_ENGINE, env: { FAULTS: faults, ...env }, ...engine }, options);
const LINGERING_WRAPPER = ['sh', '-c', '"$@"; sleep 600', 'sh', ...FAKE_ENGINE];

describe('launch', () => {
  test('builds the environment over the host, and keeps secrets out of what it stores', async () => {
    Object.assign(process.env, {
      SOURCE: 'from-the-host',
      DROPPED: 'x',
      KEPT: 'k',
      SOME_TOKEN: 'inherited-one',
    });
    const site = fake('', {
      args: { 'api-key': 'key-by-flag', 'served-model-name': 'mine' },
      env: {
        A: { from_env: 'SOURCE' },
        DROPPED: { unset: true },
        VLLM_NO_USAGE_STATS: { inherit: true },
        N: 1,
      },
    });
    const { launch } = await site.launch();
    expect(launch).toMatchObject({ host: 'here', kv_capacity_tokens: 1024 });
    expect(launch.processes).toMatchObject([{ role: 'server', gpus: [3], env: { A: '$SOURCE', N: '1' } }]);
    const log = site.read('engine.log');
    for (const set of ['"A":"[redacted]"', '"KEPT":"k"', '"N":"1"']) expect(log).toContain(set);
    expect(log).not.toMatch(/DROPPED|VLLM_NO_USAGE_STATS/);
    expect(log + JSON.stringify([launch, site.progress])).not.toMatch(
      /from-the-host|inherited-one|key-by-flag/,
    );
  });

  test.each([
    ['missing_variable', '', { env: { A: { from_env: 'NOT_SET_ANYWHERE' } } }, /NOT_SET_ANYWHERE/, false],
    ['command_not_found', '', { command: ['no-such-engine'] }, /no-such-engine/, false],
    ['exited', '', { command: ['sh', '-c', 'exit 7'] }, /code 7/, false],
    [
      'bad_flag',
      '',
      { command: ['sh', '-c', 'echo "vllm: error: unrecognized arguments: --x"; sleep 600'] },
      /--x/,
      false,
    ],
    ['exited', 'crash_on_request', {}, /SIGKILL/, true],
    [
      'no_completion',
      'errors',
      { env: { VLLM_API_KEY: 'key-by-env' } },
      /400.*refused with \[redacted\]/,
      true,
    ],
  ])('fails as %s (%s %j)', async (kind, faults, engine, message, wasHealthy) => {
    await expect(fake(faults, engine).launch()).rejects.toMatchObject({
      failure: { kind, message: expect.stringMatching(message) },
      wasHealthy,
    });
  });

  test('finds an engine that died while loading, inside a script that lives on', async () => {
    const command = ['sh', '-c', 'echo "ValueError: No available memory for the cache blocks"; sleep 600'];
    await expect(fake('', { command }, { hangMs: 500 }).launch()).rejects.toMatchObject({
      failure: { kind: 'no_room_for_kv' },
      wasHealthy: false,
    });
  });

  test('refuses a pinned port that is taken, before it starts anything', async () => {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const site = fake('', { args: { port: server.address().port } });
    await expect(site.launch()).rejects.toMatchObject({ failure: { kind: 'port_in_use' } });
    expect(site.read('engine.log')).toBe('');
    await once(server.close(), 'close');
    expect((await site.launch()).launch.ready_s).toBeGreaterThan(0);
  });

  test('gives up at ready_timeout, having reported the last line, and appends to the log', async () => {
    const site = fake('never_ready', { ready_timeout: 2 });
    await expect(site.launch()).rejects.toMatchObject({
      failure: { kind: 'ready_timeout' },
      wasHealthy: false,
    });
    expect(site.progress).toContain('GPU KV cache size: 1,024 tokens');
    expect(isRunning(site.read('engine.log'))).toBe(false);

    const cancel = new AbortController();
    const again = site.launch(cancel.signal);
    await eventually(() => site.read('engine.log').match(/^pid /gm).length === 2);
    cancel.abort(new Error('canceled'));
    await expect(again).rejects.toThrow('canceled');
    expect(isRunning(site.read('engine.log').split('tokens\n')[1])).toBe(false);
  });
});

describe('probe', () => {
  test('needs neither a health check nor metrics', async () => {
    const site = fake('no_health no_metrics');
    const engine = await site.launch();
    const { observation, failure } = await probe(engine, planOf(1), 2);
    expect(failure).toBeNull();
    expect(observation).toMatchObject({
      number: 2,
      ended: 'complete',
      requests: 10,
      passed: 10,
      engine: null,
    });
    expect(observation.pace.ttft_ms).toBeGreaterThan(0);
    expect(site.read('probe-2.jsonl').trim().split('\n').length).toBeGreaterThanOrEqual(10);
    await engine.stop();
    expect(isRunning(site.read('engine.log'))).toBe(false);
  });

  test.each([
    ['out_of_memory', 'oom_under_load', FAKE_ENGINE, /code 1: torch.OutOfMemoryError/],
    ['exited', 'crash_under_load', FAKE_ENGINE, /SIGKILL$/],
    ['exited', 'vanish_under_load no_metrics', LINGERING_WRAPPER, /its command still runs/],
    ['hang', 'hang_under_load', FAKE_ENGINE, /made no token/],
  ])('ends at once as %s (%s)', async (kind, faults, command, message) => {
    const site = fake(faults, { command }, { hangMs: 1000 });
    const engine = await site.launch();
    site.trigger();
    const { observation, failure } = await probe(engine, planOf(59));
    expect(failure).toMatchObject({ kind, message: expect.stringMatching(message) });
    expect(observation.ended).toBe('engine_died');
    expect(observation.elapsed_s).toBeLessThan(30);
  });

  test('a hang with no metrics is found once the load is gone', async () => {
    const site = fake('hang_under_load no_metrics', {}, { hangMs: 1000, slo: { ttft_ms: 300 } });
    const engine = await site.launch();
    site.trigger();
    expect(await probe(engine, planOf(2, 'hopeless'))).toMatchObject({
      observation: { ended: 'engine_died' },
      failure: { kind: 'hang' },
    });
  });

  test('an engine that works off closed requests is waited for, and has not hung', async () => {
    const site = fake('slow_under_load', {}, { hangMs: 1500, slo: { ttft_ms: 100 } });
    const engine = await site.launch();
    site.trigger();
    const { observation, failure } = await probe(engine, planOf(5, 'hopeless'));
    expect([observation.ended, failure]).toEqual(['stopped_early', null]);
    const { argv } = engine.launch.processes[0];
    const metrics = await fetch(`http://127.0.0.1:${argv[argv.indexOf('--port') + 1]}/metrics`);
    expect(await metrics.text()).toContain('num_requests_running 0');
  });

  test('an engine that died before the probe gives its failure', async () => {
    const site = fake();
    const engine = await site.launch();
    process.kill(Number(/pid (\d+)/.exec(site.read('engine.log'))[1]), 'SIGKILL');
    await eventually(() => !isRunning(site.read('engine.log')));
    expect(await probe(engine, planOf(59))).toMatchObject({
      observation: { ended: 'engine_died' },
      failure: { kind: 'exited' },
    });
  });

  test('a canceled probe rejects, and blames nothing on the engine', async () => {
    const engine = await fake().launch();
    const cancel = new AbortController();
    const hooks = { signal: cancel.signal, onProgress: () => cancel.abort(new Error('canceled')) };
    await expect(engine.probe(planOf(59), 1, hooks)).rejects.toThrow('canceled');
  });
});
