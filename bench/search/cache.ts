import { createHash } from 'node:crypto';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const FOLDER = join(ROOT, '.bench-cache');

/** A digest of some data, and of these files and folders of the repository. */
export function digestOf(data: unknown, paths: string[]): string {
  const hash = createHash('sha256').update(JSON.stringify(data));
  const add = (path: string): void => {
    if (statSync(path).isFile()) hash.update(readFileSync(path));
    else for (const name of readdirSync(path).sort()) add(join(path, name));
  };
  for (const path of paths) add(join(ROOT, path));
  return hash.digest('hex');
}

/** Results on disk, a line each, so that an interrupted run loses nothing. Another digest empties it. */
export class Cache {
  private readonly file: string;
  private readonly values = new Map<string, unknown>();

  constructor(name: string, digest: string, keepStale = false) {
    mkdirSync(FOLDER, { recursive: true });
    this.file = join(FOLDER, `${name}.jsonl`);
    const [first, ...lines] = existsSync(this.file)
      ? readFileSync(this.file, 'utf8').split('\n').slice(0, -1)
      : [];
    const isKept = first === digest || (keepStale && first !== undefined);
    if (isKept) for (const line of lines) this.values.set(...(JSON.parse(line) as [string, unknown]));
    // What is added to stale results must not pass for the work of either version.
    writeFileSync(
      this.file,
      [first === digest || !isKept ? digest : 'stale', ...(isKept ? lines : []), ''].join('\n'),
    );
  }

  get<T>(key: string, compute: () => T): T {
    if (!this.values.has(key)) this.set(key, compute());
    return this.values.get(key) as T;
  }

  async fetch<T>(key: string, compute: () => Promise<T>): Promise<T> {
    if (!this.values.has(key)) this.set(key, await compute());
    return this.values.get(key) as T;
  }

  private set(key: string, value: unknown): void {
    this.values.set(key, value);
    appendFileSync(this.file, `${JSON.stringify([key, value])}\n`);
  }
}
