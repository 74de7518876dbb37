import { createHash } from 'node:crypto';
import { open, readdir, readFile, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join } from 'node:path';
import type { Args, Env } from '../../spec/schema.js';

/** Where a model lies on this host. */
export interface ModelFiles {
  /** Null for a model that is one file. */
  folder: string | null;
  revision: string;
}

const SAMPLES_PER_FILE = 8;
const SAMPLE_BYTES = 16 * 1024;

/** Looks where the engine would, with these flags and variables. Null if the model is not on this host. */
export function findModel(id: string, args: Args, env: Env): Promise<ModelFiles | null> {
  return isAbsolute(id) ? localModel(id) : hubModel(id, args, env);
}

async function localModel(path: string): Promise<ModelFiles | null> {
  const status = await stat(path).catch(() => null);
  if (!status) return null;
  if (!status.isDirectory()) return { folder: null, revision: await quickDigest(await shardsOf(path)) };
  const names = (await readdir(path)).filter((name) => !name.startsWith('.'));
  return { folder: path, revision: await quickDigest(names.map((name) => join(path, name))) };
}

/** A split GGUF is named by its first part. */
async function shardsOf(path: string): Promise<string[]> {
  const stemOf = (name: string): string | undefined => /^(.*)-\d{5}-of-\d{5}\.gguf$/.exec(name)?.[1];
  const [folder, stem] = [dirname(path), stemOf(basename(path))];
  if (stem === undefined) return [path];
  return (await readdir(folder)).filter((name) => stemOf(name) === stem).map((name) => join(folder, name));
}

/** Weights run to terabytes, so only samples are read. Times are left out: they differ between copies. */
async function quickDigest(paths: string[]): Promise<string> {
  const hash = createHash('sha256');
  for (const path of paths.toSorted()) {
    const status = await stat(path).catch(() => null);
    if (!status?.isFile()) continue;
    hash.update(`${basename(path)}\0${status.size}\0`);
    for (const sample of await samplesOf(path, status.size)) hash.update(sample);
  }
  return `files:${hash.digest('hex').slice(0, 32)}`;
}

/** Evenly spaced, from the first byte to the last; together they cover a small file whole. */
async function samplesOf(path: string, size: number): Promise<Buffer[]> {
  const length = Math.min(size, SAMPLE_BYTES);
  const file = await open(path);
  const reads = Array.from({ length: SAMPLES_PER_FILE }, async (_, index) => {
    const position = Math.round(((size - length) * index) / (SAMPLES_PER_FILE - 1));
    return (await file.read(Buffer.alloc(length), 0, length, position)).buffer;
  });
  return Promise.all(reads).finally(() => file.close());
}

async function hubModel(id: string, args: Args, env: Env): Promise<ModelFiles | null> {
  const download = args['download-dir'];
  const caches = [...(typeof download === 'string' ? [download] : []), hubCache(env)];
  const wanted =
    typeof args.revision === 'string' || typeof args.revision === 'number' ? `${args.revision}` : 'main';
  for (const cache of caches) {
    // llama.cpp names a quantization after a colon.
    const repository = join(cache, `models--${id.replace(/:.*/, '').replaceAll('/', '--')}`);
    const revision = (await readFile(join(repository, 'refs', wanted), 'utf8').catch(() => wanted)).trim();
    const folder = join(repository, 'snapshots', revision);
    if (await stat(folder).catch(() => null)) return { folder, revision };
  }
  return null;
}

function hubCache(env: Env): string {
  const variable = (name: string): string | undefined => {
    const value = env[name] ?? { inherit: true };
    if (typeof value !== 'object') return String(value);
    return 'unset' in value ? undefined : process.env['from_env' in value ? value.from_env : name];
  };
  const home =
    variable('HF_HOME') || join(variable('XDG_CACHE_HOME') || join(homedir(), '.cache'), 'huggingface');
  return variable('HF_HUB_CACHE') || variable('HUGGINGFACE_HUB_CACHE') || join(home, 'hub');
}
