import { open, readdir, stat } from 'node:fs/promises';
import type { Stats } from 'node:fs';
import { join } from 'node:path';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { InputError, messageOf, RedlineError } from '../support/errors.js';
import { sum } from '../support/numbers.js';
import { fileError } from './problems.js';

const MAX_GIB = 8;
const MAX_BYTES = MAX_GIB * 2 ** 30;
const TOO_LARGE = `holds more than ${MAX_GIB} GiB; cut it to the stretch that you need`;
const MAX_LINE_MIB = 8;
const GZIP_MAGIC = 0x1f8b;

export interface TraceFile {
  path: string;
  stats: Stats;
}

/** The file itself, or the JSON files in a folder, in the order of their names. */
export async function filesOf(path: string): Promise<TraceFile[]> {
  const stats = await statOf(path);
  const names = stats.isDirectory()
    ? await readdir(path).catch((error: unknown) => Promise.reject(unreadable(path, error)))
    : null;
  const paths = names
    ?.filter((name) => /^[^.].*\.jsonl?(\.gz)?$/i.test(name))
    .sort()
    .map((name) => join(path, name)) ?? [path];
  if (paths.length === 0) throw fileError(path, 'is a folder with no .json file in it');
  const files = await Promise.all(paths.map(async (one) => ({ path: one, stats: await statOf(one) })));
  // Not a pipe either: a trace is read more than once.
  const odd = files.find((file) => !file.stats.isFile());
  if (odd) throw fileError(odd.path, 'is not a regular file');
  if (sum(files.map((file) => file.stats.size)) > MAX_BYTES) throw fileError(path, TOO_LARGE);
  return files;
}

function statOf(path: string): Promise<Stats> {
  return stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
}

/** The lines of a plain or gzipped UTF-8 file, in batches, as one `await` a line would be the main cost. */
export async function* lineBatches(path: string): AsyncGenerator<string[]> {
  let rest = '';
  let lines = 0;
  for await (const text of textOf(path)) {
    // A final \r waits for the next piece, which may begin with its \n.
    const batch = (rest + text).split(/\r\n|\n|\r(?!$)/);
    rest = batch.pop()!;
    lines += batch.length;
    if (rest.length > MAX_LINE_MIB * 2 ** 20) {
      const message = `line is longer than ${MAX_LINE_MIB} MiB; a trace has one request a line`;
      throw new InputError([{ file: path, line: lines + 1, message }]);
    }
    yield batch;
  }
  yield [rest.trimEnd()];
}

export async function* textOf(path: string): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let bytes = 0;
  try {
    for await (const chunk of (await bytesOf(path)) as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      if (bytes > MAX_BYTES) throw fileError(path, TOO_LARGE);
      yield decoder.decode(chunk, { stream: true });
    }
  } catch (error) {
    throw error instanceof RedlineError ? error : unreadable(path, error);
  }
}

async function bytesOf(path: string): Promise<Readable> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(2), 0, 2, 0);
  const raw = file.createReadStream({ start: 0 });
  // An error on either stream reaches whoever iterates the last.
  return buffer.readUInt16BE() === GZIP_MAGIC ? pipeline(raw, createGunzip(), () => {}) : raw;
}

function unreadable(path: string, error: unknown): InputError {
  const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
  return fileError(path, missing ? 'no such file' : `cannot be read: ${messageOf(error)}`);
}
