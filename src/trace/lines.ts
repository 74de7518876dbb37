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

/** The start of a line, by the bytes and the lines before it. */
export interface Place {
  byte: number;
  line: number;
}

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
export async function* lineBatches(
  path: string,
  from: Place = { byte: 0, line: 0 },
): AsyncGenerator<Place & { lines: string[] }> {
  let { byte, line } = from;
  let rest: Buffer[] = [];
  for await (const chunk of chunksOf(path, byte)) {
    // A final \r waits for the next piece, which may begin with its \n.
    const end = chunk.lastIndexOf('\n') + 1 || chunk.subarray(0, -1).lastIndexOf('\r') + 1;
    if (end > 0) {
      const bytes = Buffer.concat([...rest, chunk.subarray(0, end)]);
      const lines = linesIn(bytes).slice(0, -1);
      yield { byte, line, lines };
      byte += bytes.length;
      line += lines.length;
      rest = [];
    }
    rest.push(chunk.subarray(end));
    if (sum(rest.map((piece) => piece.length)) > MAX_LINE_MIB * 2 ** 20) {
      const message = `line is longer than ${MAX_LINE_MIB} MiB; a trace has one request a line`;
      throw new InputError([{ file: path, line: line + 1, message }]);
    }
  }
  yield { byte, line, lines: linesIn(Buffer.concat(rest)) };
}

function linesIn(bytes: Buffer): string[] {
  const text = bytes.toString().replace(/^\ufeff/, '');
  return text.split(text.includes('\r') ? /\r\n?|\n/ : '\n');
}

export async function* textOf(path: string): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of chunksOf(path, 0)) yield decoder.decode(chunk, { stream: true });
}

/** `from` counts unzipped bytes. */
async function* chunksOf(path: string, from: number): AsyncGenerator<Buffer> {
  try {
    const { stream, start } = await bytesOf(path, from);
    let bytes = start;
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      if (bytes + chunk.length > from) yield chunk.subarray(Math.max(0, from - bytes));
      bytes += chunk.length;
      if (bytes > MAX_BYTES) throw fileError(path, TOO_LARGE);
    }
  } catch (error) {
    throw error instanceof RedlineError ? error : unreadable(path, error);
  }
}

/** A zipped file can only be read from its start. */
async function bytesOf(path: string, from: number): Promise<{ stream: Readable; start: number }> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(2), 0, 2, 0);
  if (buffer.readUInt16BE() !== GZIP_MAGIC)
    return { stream: file.createReadStream({ start: from }), start: from };
  // An error on either stream reaches whoever iterates the last.
  const stream = pipeline(
    file.createReadStream({ start: 0 }),
    createGunzip({ chunkSize: 2 ** 16 }),
    () => {},
  );
  return { stream, start: 0 };
}

function unreadable(path: string, error: unknown): InputError {
  const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
  return fileError(path, missing ? 'no such file' : `cannot be read: ${messageOf(error)}`);
}
