import { chmodSync, readFileSync } from 'node:fs';
import { expect, jest, test } from '@jest/globals';
import { engineBuild } from '../../../src/host/engine/build.js';
import { packageFile } from '../../../src/system/paths.js';
import { specFor } from '../../engines/fixtures.js';
import { scratchFile } from '../../support/files.js';
import { isRunning } from './harness.js';

jest.setTimeout(30_000);

const UNKNOWN = { version: null, revision: null };
const build = (command, engine = {}) => engineBuild(specFor('vllm', { command, ...engine }));

function program(name, text) {
  const path = scratchFile(name, text);
  chmodSync(path, 0o755);
  return path;
}
const script = (body) => program('serve', `#!/bin/sh\n${body}\n`);

test('asks the program, not its subcommand, and prefers engine.revision to a commit', async () => {
  const command = [script('[ "$*" = --version ] && echo 0.9.1.dev2+gabcdef12'), 'serve'];
  expect(await build(command)).toEqual({ version: '0.9.1.dev2+gabcdef12', revision: 'abcdef12' });
  expect((await build(command, { revision: 'patched' })).revision).toBe('patched');
});

test('only a native program that is the engine has a digest', async () => {
  expect(await build([script('echo 0.9.1')])).toEqual({ version: '0.9.1', revision: null });
  expect(await build(['sh', script('echo 0.9.1')])).toEqual({ version: '0.9.1', revision: null });
  const [first, second] = [await build(['true']), await build(['false'])];
  expect(first.revision).toMatch(/^sha256:/);
  expect(first.revision).not.toBe(second.revision);
});

test("a Python entry point is not imported: its interpreter reads the package's version", async () => {
  const python = program('python3', '#!/bin/sh\ncase "$2" in *importlib.metadata*) echo 0.12.0;; esac\n');
  const entryPoint = program('vllm', `#!${python}\nimport sys\nfrom vllm.entrypoints.cli.main import main\n`);
  expect(await build([entryPoint, 'serve'])).toEqual({ version: '0.12.0', revision: null });
  expect((await build([python, '-m', 'vllm.entrypoints.openai.api_server'])).version).toBe('0.12.0');
});

test('a program that is missing or fails is unknown', async () => {
  expect(await build(['no-such-engine'])).toEqual(UNKNOWN);
  expect(await build([script('echo 1.2.3; exit 1')])).toEqual(UNKNOWN);
});

test('a wrapper that ignores the flag sees no GPU and is ended', async () => {
  const seen = scratchFile('seen', '');
  const wrapper = script(`echo "pid $$ [$CUDA_VISIBLE_DEVICES]" > ${seen}; echo 1.2.3; sleep 600`);
  expect(await build([wrapper], { env: { CUDA_VISIBLE_DEVICES: 0 } })).toEqual(UNKNOWN);
  expect(readFileSync(seen, 'utf8')).toContain('[]');
  expect(isRunning(readFileSync(seen, 'utf8'))).toBe(false);
});

test("sim has redline's own version", async () => {
  const { version } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8'));
  expect(await engineBuild(specFor('sim'))).toEqual({ version, revision: version });
});
