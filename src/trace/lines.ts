import { open, stat } from 'node:fs/promises';
import type { Stats } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { InputError, messageOf, RedlineError } from '../support/errors.js';
import { fileError } from './problems.js';

const MAX_GIB = 8;
const MAX_BYTES = MAX_GIB * 2 ** 30;
const TOO_LARGE = `holds more than ${MAX_GIB} GiB; cut it to the stretch that you need`;
const MAX_LINE_MIB = 8;
const GZIP_MAGIC = 0x1f8b;

export async function statTrace(path: string): Promise<Stats> {
  const stats = await stat(path).catch((error: unknown) => {
    throw unreadable(path, error);
  });
  // Not a pipe either: a trace is read more than once.
  if (!stats.isFile()) throw fileError(path, 'is not a regular file');
  if (stats.size > MAX_BYTES) throw fileError(path, TOO_LARGE);
  return stats;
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

async function* textOf(path: string): AsyncGenerator<string> {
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
