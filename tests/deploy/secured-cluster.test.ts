import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { freePort } from '../../src/host/ports.js';
import { eventually, redline } from '../support/cli.js';
import { Cluster } from '../support/cluster.js';
import { scratchFile } from '../support/files.js';
import { simSpec, specFile } from '../support/studies.js';
import { makeCertificates, startGateway } from './gateway.js';

const API_KEY = 'key-of-this-test';
const certificates = makeCertificates();
const { ca, client } = certificates;
let cluster, gateway, variables, metricsAddress;

beforeAll(async () => {
  cluster = await Cluster.start();
  gateway = await startGateway(cluster.address, certificates, API_KEY);
  variables = {
    ...cluster.env,
    TEMPORAL_ADDRESS: gateway.address,
    TEMPORAL_API_KEY: API_KEY,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: ca.cert,
    TEMPORAL_TLS_CLIENT_CERT_PATH: client.cert,
    TEMPORAL_TLS_CLIENT_KEY_PATH: client.key,
  };
  metricsAddress = `127.0.0.1:${await freePort()}`;
  await cluster.startWorker(['--metrics', metricsAddress], { env: variables });
});
afterAll(async () => {
  await cluster.stop();
  gateway.stop();
});

/** The sum of a metric's series that have this text among their labels. */
async function metric(name, label = '') {
  const lines = (await (await fetch(`http://${metricsAddress}/metrics`)).text()).split('\n');
  const series = lines.filter((line) => line.startsWith(`${name}{`) && line.includes(label));
  return series.reduce((total, line) => total + Number(line.split(' ').at(-1)), 0);
}

test("a worker set up by variables runs a profile's study over mutual TLS, and its metrics show it", async () => {
  const profile = `
    [profile.secured]
    address = "${gateway.address}"
    api_key = "${API_KEY}"
    [profile.secured.tls]
    server_name = "temporal.test"
    server_ca_cert_path = "${ca.cert}"
    client_cert_path = "${client.cert}"
    client_key_path = "${client.key}"`;
  const env = {
    XDG_STATE_HOME: cluster.dir,
    TEMPORAL_CONFIG_FILE: scratchFile('temporal.toml', profile),
    TEMPORAL_PROFILE: 'secured',
  };
  const spec = simSpec({ args: { 'tensor-parallel-size': 2 } });
  const running = redline(['run', specFile(spec), '--json', '--store', cluster.store], { env });
  await eventually(async () => (await metric('redline_leased_gpus')) === 2);

  const { code, stdout } = await running;
  expect(code).toBe(0);
  const { probes } = JSON.parse(stdout).trials[0];
  expect(await metric('redline_probes')).toBe(probes.length);
  expect(await metric('redline_probes', 'verdict="pass"')).toBe(
    probes.filter(({ verdict }) => verdict === 'pass').length,
  );
  expect(await metric('redline_leased_gpus')).toBe(0);
  expect(await metric('redline_gpus', 'gpu_kind="sim"')).toBe(8);
  expect(await metric('temporal_workflow_completed', 'workflow_type="study"')).toBe(1);
});

test.each([
  ['a wrong API key', { TEMPORAL_API_KEY: 'another-key' }],
  [
    'a server that its CA does not vouch for',
    { TEMPORAL_TLS_SERVER_CA_CERT_PATH: makeCertificates().ca.cert },
  ],
])('a command stops at %s, and says where to look', async (_, change) => {
  const { code, stderr } = await redline(['list', '--store', cluster.store], {
    env: { ...variables, ...change },
  });
  expect(code).toBe(1);
  expect(stderr).toContain('TLS and API key settings');
});
