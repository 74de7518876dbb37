import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const PACKAGE_ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** A file that ships with redline, such as `examples/demo.yaml`. */
export function packageFile(path: string): string {
  return join(PACKAGE_ROOT, path);
}

/** A compiled module, for a thread or a child process, which cannot load the TypeScript that tests import. */
export function builtFile(path: string): string {
  return packageFile(join('dist', path));
}

/** A folder in this account's cache, for what can be fetched or worked out again. */
export function cacheFolder(name: string, env = process.env): string {
  return resolve(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'redline', name);
}
