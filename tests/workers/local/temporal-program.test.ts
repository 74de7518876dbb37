import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { findTemporal } from '../../../src/workers/local/temporal-program.js';
import { scratchFolder } from '../../support/files.js';

function folderWith(name, script) {
  const folder = scratchFolder();
  writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return folder;
}

const archiveOf = (script) => execFileSync('tar', ['-cz', '-C', folderWith('temporal', script), 'temporal']);
const printed = (program) => execFileSync(program, { encoding: 'utf8' }).trim();

let downloadSite, downloads, sendArchive, env;
const site = createServer((request, response) => {
  if (request.url.startsWith('/cli/'))
    return response.end(JSON.stringify({ archiveUrl: `${downloadSite}/file` }));
  downloads++;
  sendArchive(response);
});

beforeAll(async () => {
  await once(site.listen(0, '127.0.0.1'), 'listening');
  downloadSite = `http://127.0.0.1:${site.address().port}`;
});
afterAll(() => site.close().closeAllConnections());
beforeEach(() => {
  downloads = 0;
  sendArchive = (response) => response.end(archiveOf('echo downloaded'));
  env = { PATH: '', XDG_CACHE_HOME: scratchFolder() };
});

const find = (extra = {}) => findTemporal({ env: { ...env, ...extra }, downloadSite });

test('the setting wins over PATH, and PATH over a fetch', async () => {
  const PATH = folderWith('temporal', 'echo path');
  const REDLINE_TEMPORAL_CLI = join(folderWith('mine', 'echo setting'), 'mine');
  expect(printed(await find({ PATH, REDLINE_TEMPORAL_CLI }))).toBe('setting');
  expect(printed(await find({ PATH }))).toBe('path');
  expect(downloads).toBe(0);
});

test('a setting that names no program is an error', async () => {
  await expect(find({ REDLINE_TEMPORAL_CLI: scratchFolder() })).rejects.toThrow(
    /REDLINE_TEMPORAL_CLI.*not a program/,
  );
});

test('concurrent callers share one download', async () => {
  const programs = await Promise.all([find(), find(), find()]);
  expect([...programs, await find()].map(printed)).toEqual(Array(4).fill('downloaded'));
  expect(downloads).toBe(1);
});

test('conda-forge is preferred, and a conda that fails gives way to the download', async () => {
  const failing = folderWith('conda', 'exit 1');
  expect(printed(await find({ PATH: failing, XDG_CACHE_HOME: scratchFolder() }))).toBe('downloaded');

  const package_ = folderWith('temporal', 'echo conda');
  const PATH = folderWith(
    'micromamba',
    `echo "$@" > "$0.args"; /bin/mkdir -p "$5/bin"; /bin/cp ${package_}/temporal "$5/bin"`,
  );
  expect(printed(await find({ PATH }))).toBe('conda');
  expect(readFileSync(join(PATH, 'micromamba.args'), 'utf8')).toContain(
    '--channel conda-forge temporalio-cli',
  );
});

test.each([
  ['is cut off', (response) => response.write(archiveOf('true').subarray(0, 40), () => response.destroy())],
  ['is refused', (response) => response.writeHead(503).end()],
  ['is no archive', (response) => response.end('<html>Sign in</html>')],
  ['does not run', (response) => response.end(archiveOf('exit 1'))],
])('a download that %s says how to install, and leaves the cache usable', async (_, broken) => {
  const sound = sendArchive;
  sendArchive = broken;
  await expect(find()).rejects.toMatchObject({ hint: expect.stringContaining('REDLINE_TEMPORAL_CLI') });
  const cache = join(env.XDG_CACHE_HOME, 'redline', 'temporal');
  expect(readdirSync(cache)).toEqual(['lock']);

  sendArchive = sound;
  expect(printed(await find())).toBe('downloaded');
  expect(existsSync(join(cache, 'staging'))).toBe(false);
});
