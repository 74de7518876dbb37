import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { freePort } from '../../src/host/ports.js';
import { startServer, traceFile } from '../load/fixtures.js';
import { eventually, redline, startRedline } from '../support/cli.js';
import { scratchFile, scratchFolder } from '../support/files.js';

/** Twenty requests, `gapMs` apart. */
function specFile(change = {}, gapMs = 49) {
  const trace = { path: traceFile(20, gapMs), window: 'all' };
  const spec = { name: 'p', model: { id: 'm' }, engine: { kind: 'vllm' }, trace, slo: { ttft_ms: 5000 } };
  return scratchFile('spec.json', JSON.stringify({ ...spec, ...change }));
}

async function probe(spec, url, args = [], options = {}) {
  const { code, stdout, stderr } = await redline(['probe', spec, '--url', url, '--json', ...args], options);
  return { code, stderr, result: stdout ? JSON.parse(stdout) : null };
}

const percentiles = { p50: expect.any(Number), p95: expect.any(Number), p99: expect.any(Number) };

test('a pass exits 0, using the served name and the key', async () => {
  const server = await startServer({ models: [{ id: 'served' }], apiKey: 'sesame' });
  const env = { VLLM_API_KEY: 'sesame' };
  const { code, result, stderr } = await probe(specFile(), `${server.url}/v1`, ['--sampling-u', '2'], {
    env,
  });
  expect(result).toMatchObject({ verdict: 'pass', requests: 40, pass_rate: 1, simulated: false });
  expect(result).toMatchObject({ ttft_ms: percentiles, tpot_ms: percentiles, send_lag_ms: percentiles });
  expect(code).toBe(0);
  expect(stderr).toMatch(/sent \d+ of 40/);
  expect((await server.seen()).at(-1).body.model).toBe('served');
});

test('a fail exits 3, having run its whole window', async () => {
  const { url } = await startServer({ ttftMs: 1000 });
  const { code, result } = await probe(specFile(), url, ['--set', 'slo.ttft_ms=10']);
  expect(result).toMatchObject({ verdict: 'fail', missed: 20, ended: 'complete' });
  expect(code).toBe(3);
});

test('--concurrency replays synthetic traffic, and overlong requests are announced', async () => {
  const { url } = await startServer();
  const trace = {
    synthetic: { input_tokens: 90, output_tokens: 20 },
    arrival_rate: 10,
    window: { duration: 1 },
  };
  const engine = { kind: 'vllm', args: { 'max-model-len': 100 } };
  const { result, stderr } = await probe(specFile({ trace, engine }), url, ['--concurrency', '3']);
  expect(result).toMatchObject({ verdict: 'pass', concurrency: 3 });
  expect(stderr).toMatch(/(\d+) of \1 requests .* longer than .* 100 tokens/);
});

test('needs no SLO, and labels what is simulated', async () => {
  const { url } = await startServer();
  const { code, stdout } = await redline([
    'probe',
    specFile({ engine: { kind: 'sim' }, slo: {} }),
    '--url',
    url,
  ]);
  expect(stdout).toMatch(/^pass at .* \(simulated\)\n20 requests: 20 passed/);
  expect(code).toBe(0);
});

test('--find-max reports the highest passing probe', async () => {
  const { url } = await startServer();
  const { code, result } = await probe(specFile({ search: { sampling_u: [0, 3] } }), url, ['--find-max']);
  expect(result).toMatchObject({ verdict: 'pass', sampling_u: 3, search: { score: { at_least: true } } });
  expect(code).toBe(0);
});

test('--find-max exits 3 if no load passes, and 2 with no limit to search for', async () => {
  const { url } = await startServer({ ttftMs: 1000 });
  const { code, result } = await probe(specFile({ slo: { ttft_ms: 10 } }), url, ['--find-max']);
  expect([code, result.verdict, result.search.score]).toEqual([3, 'fail', null]);
  expect((await probe(specFile({ slo: {}, load: { sampling_u: 1 } }), url, ['--find-max'])).code).toBe(2);
});

test('a client that was frozen makes the probe void, not a fail', async () => {
  const { url } = await startServer();
  const run = startRedline(['probe', specFile({ slo: { ttft_ms: 500 } }, 151), '--url', url, '--json']);
  await eventually(() => run.output.stderr.includes('sent'));
  run.child.kill('SIGSTOP');
  await sleep(4000);
  run.child.kill('SIGCONT');
  const { code, stdout } = await run.ended;
  expect(JSON.parse(stdout)).toMatchObject({
    verdict: 'void',
    reason: expect.stringContaining('client ran late'),
  });
  expect(code).toBe(1);
});

test('an unreachable endpoint exits 1, and a bad trace 2', async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  expect(await probe(specFile(), url)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Cannot reach ${url}`),
  });
  const badTrace = specFile({ trace: { path: scratchFile('trace.jsonl', '{"nonsense":1}\n') } });
  expect(await probe(badTrace, url)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('trace.jsonl'),
  });
});

test('Ctrl-C exits 130', async () => {
  const { url } = await startServer();
  const run = startRedline(['probe', specFile({}, 9973), '--url', url]);
  await eventually(() => run.output.stderr.includes('sent'));
  run.child.kill('SIGINT');
  expect(await run.ended).toMatchObject({ code: 130, stdout: '' });
});

test('speaks https, and checks the certificate', async () => {
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(scratchFolder(), name));
  const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync(
    'openssl',
    ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject],
    {
      stdio: 'ignore',
    },
  );
  const { url } = await startServer({ tls: { key, cert } });
  expect((await probe(specFile(), url, [], { env: { NODE_EXTRA_CA_CERTS: cert } })).code).toBe(0);
  expect(await probe(specFile(), url)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('certificate'),
  });
});
