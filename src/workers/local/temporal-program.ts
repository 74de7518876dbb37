import { execFile } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { mkdir, mkdtemp, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { InputError, messageOf, RedlineError } from '../../support/errors.js';
import { cacheFolder } from '../../system/paths.js';
import { waitForLock } from './wait-for-lock.js';

const run = promisify(execFile);

const FETCH_TIMEOUT_MS = 10 * 60_000;
/** The release that Temporal pairs with the SDK in use. */
const RELEASE = 'cli/default?format=tar.gz&sdk-name=sdk-typescript&sdk-version=1.28.0';
const HOW_TO_INSTALL =
  'Install it (https://docs.temporal.io/cli#install, or `conda install -c conda-forge temporalio-cli`),\n' +
  'then put it on PATH or name it in REDLINE_TEMPORAL_CLI.';

export interface FindOptions {
  env?: NodeJS.ProcessEnv;
  downloadSite?: string;
  /** Told before a fetch, which takes a while. */
  onFetch?: (source: string) => void;
}

interface Source {
  name: string;
  /** Puts the program somewhere in the empty folder, and returns its path. */
  fetch(folder: string): Promise<string>;
}

/** The `temporal` program: from REDLINE_TEMPORAL_CLI, else from PATH, else fetched once into the user's cache. */
export async function findTemporal(options: FindOptions = {}): Promise<string> {
  const { env = process.env, downloadSite = 'https://temporal.download' } = options;
  if (env.REDLINE_TEMPORAL_CLI) return namedProgram(env.REDLINE_TEMPORAL_CLI, env);
  const cache = cacheFolder('temporal', env);
  const program = onPath('temporal', env) ?? join(cache, 'temporal');
  if (isProgram(program)) return program;

  await mkdir(cache, { recursive: true });
  const lock = await waitForLock(join(cache, 'lock'), 2 * FETCH_TIMEOUT_MS);
  try {
    const sources = [...condaForge(env), download(downloadSite)];
    if (!isProgram(program)) await install(sources, join(cache, 'staging'), program, options.onFetch);
    return program;
  } finally {
    lock.release();
  }
}

function namedProgram(name: string, env: NodeJS.ProcessEnv): string {
  const path = name.includes('/') ? resolve(name) : onPath(name, env);
  if (path && isProgram(path)) return path;
  throw new InputError(
    [{ key: 'REDLINE_TEMPORAL_CLI', message: `${name} is not a program` }],
    HOW_TO_INSTALL,
  );
}

/** Only a program that has been seen to run is moved into place, so a broken fetch leaves no broken cache. */
async function install(
  sources: Source[],
  staging: string,
  program: string,
  onFetch: FindOptions['onFetch'],
): Promise<void> {
  const faults: string[] = [];
  for (const source of sources) {
    onFetch?.(source.name);
    try {
      await mkdir(staging, { recursive: true });
      const fetched = await realpath(await source.fetch(await mkdtemp(join(staging, 'fetch-'))));
      await run(fetched, ['--version']);
      return await rename(fetched, program);
    } catch (error) {
      faults.push(`${source.name}: ${messageOf((error as Error).cause ?? error).trim()}`);
    } finally {
      await rm(staging, { recursive: true, force: true, maxRetries: 3 });
    }
  }
  throw new RedlineError(
    ['the `temporal` program is not installed and could not be fetched', ...faults].join('\n'),
    HOW_TO_INSTALL,
  );
}

function condaForge(env: NodeJS.ProcessEnv): Source[] {
  const conda = ['micromamba', 'mamba', 'conda'].map((name) => onPath(name, env)).find(Boolean);
  if (!conda) return [];
  const fetch = async (folder: string): Promise<string> => {
    const prefix = join(folder, 'prefix');
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    await run(conda, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, 'temporalio-cli'], {
      env,
      timeout: FETCH_TIMEOUT_MS,
    });
    return join(prefix, 'bin', 'temporal');
  };
  return [{ name: 'conda-forge', fetch }];
}

function download(site: string): Source {
  const get = async (url: string): Promise<Response> => {
    const response = await fetch(url, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
    if (!response.ok) throw new Error(`HTTP ${response.status} from ${url}`);
    return response;
  };
  return {
    name: site,
    async fetch(folder) {
      const arch = process.arch === 'x64' ? 'amd64' : process.arch;
      const release = await get(`${site}/${RELEASE}&platform=${process.platform}&arch=${arch}`);
      const { archiveUrl } = (await release.json()) as { archiveUrl: string };
      const archive = join(folder, 'temporal.tar.gz');
      await writeFile(archive, (await get(archiveUrl)).body ?? '');
      await run('tar', ['-xzf', archive, '-C', folder]);
      return join(folder, 'temporal');
    },
  };
}

function onPath(name: string, env: NodeJS.ProcessEnv): string | undefined {
  const folders = (env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
