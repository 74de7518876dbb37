import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { Command } from 'commander';
import { parse, parseAllDocuments } from 'yaml';
import { define as up } from '../../src/cli/commands/up.js';
import { define as worker } from '../../src/cli/commands/worker.js';
import { packageFile } from '../../src/system/paths.js';

const read = (path) => readFileSync(packageFile(`deploy/${path}`), 'utf8');
const compose = parse(read('compose.yaml'));
const pod = parseAllDocuments(read('kubernetes/gpu-hosts.yaml')).at(-1).toJS().spec.template.spec;
const execStart = (unit) =>
  /^ExecStart=\S+redline (.*)$/m.exec(read(`systemd/${unit}.service`))[1].split(' ');
const [hostImage, controlImage] = [...read('Dockerfile').matchAll(/^CMD (.*)$/gm)].map(([, json]) =>
  JSON.parse(json),
);

/** The options as the command's own parser reads them. */
function parsed([name, ...args]) {
  const command = new Command(name).exitOverride();
  ({ up, worker })[name](command);
  return command
    .action(() => {})
    .parse(args, { from: 'user' })
    .opts();
}

test.each([
  ['Compose', compose.services.control.command, { role: 'control' }],
  ['the control image', controlImage, { role: 'control' }],
  ['the GPU-host image', hostImage, { role: 'host' }],
  ['the unit of the local stack', execStart('redline'), { foreground: true }],
  ['the unit of a worker', execStart('redline-worker'), { role: 'host' }],
  [
    'Kubernetes',
    pod.containers[0].args.map((arg) => arg.replace('$(NODE_NAME)', 'ip-10-0-0-1.ec2.internal')),
    { role: 'host', name: 'ip-10-0-0-1.ec2.internal' },
  ],
])('%s runs a command that redline accepts', (_, argv, options) => {
  expect(parsed(argv)).toMatchObject({ ...options, store: expect.stringMatching(/^\/var\/lib\/redline/) });
});

test('Compose publishes on loopback only, has no password of its own, and keeps the store', () => {
  const services = Object.values(compose.services);
  expect(services.flatMap(({ ports = [] }) => ports)).toEqual(
    Array(3).fill(expect.stringMatching(/^127\.0\.0\.1:/)),
  );
  const passwords = services
    .flatMap(({ environment }) => Object.entries(environment))
    .filter(([name]) => /PASSWORD|PWD/.test(name));
  expect(passwords.map(([, value]) => value)).toEqual(
    Array(3).fill(expect.stringMatching(/^\$\{POSTGRES_PASSWORD:\?/)),
  );
  expect(compose.services.control.volumes).toContain(
    `store:${parsed(compose.services.control.command).store}`,
  );
});

test('units and pods of one machine lock its GPUs in one folder', () => {
  const folder = pod.volumes.find(({ name }) => name === 'locks').hostPath.path;
  for (const unit of ['redline', 'redline-worker']) {
    expect(read(`systemd/${unit}.service`)).toContain(`\nEnvironment=REDLINE_LOCK_DIR=${folder}\n`);
  }
  const [{ env, volumeMounts }] = pod.containers;
  expect(env).toContainEqual({
    name: 'REDLINE_LOCK_DIR',
    value: volumeMounts.find(({ name }) => name === 'locks').mountPath,
  });
});
