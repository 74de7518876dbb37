import { constants } from 'node:fs';
import { mkdir, open } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { RedlineError } from '../support/errors.js';

/** Small enough for one Temporal payload even if it does not compress. */
const CHUNK_BYTES = 1024 * 1024;

/** A piece of a file, on its way between machines. */
export interface Chunk {
  offset: number;
  next_offset: number;
  more: boolean;
  gzip_base64: string;
}

export function chunkOf(bytes: Buffer, offset = 0): Chunk {
  const gzip_base64 = gzipSync(bytes, { level: 1 }).toString('base64');
  return { offset, next_offset: offset + bytes.length, more: bytes.length === CHUNK_BYTES, gzip_base64 };
}

export function chunkBytes(chunk: Chunk): Buffer {
  return gunzipSync(Buffer.from(chunk.gzip_base64, 'base64'), { maxOutputLength: CHUNK_BYTES });
}

/** Null if there is no such file. */
export async function readChunk(path: string, offset: number): Promise<Chunk | null> {
  const file = await open(path).catch(nullIfMissing);
  if (!file) return null;
  try {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, offset);
    return chunkOf(buffer.subarray(0, bytesRead), offset);
  } finally {
    await file.close();
  }
}

/** Writes at the chunk's own offset, so that writing it twice is harmless. */
export async function writeChunk(path: string, chunk: Chunk): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const file = await open(path, constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND);
  try {
    await file.truncate(chunk.offset);
    await file.writeFile(chunkBytes(chunk));
  } finally {
    await file.close();
  }
}

/** A path that came through Temporal, kept under `root` and out of its hidden folders. */
export function inside(root: string, path: string): string {
  if (path.split(sep).some((part) => part.startsWith('.')))
    throw new RedlineError(`${path} is not a study's file`);
  return join(root, path);
}

export function nullIfMissing(error: NodeJS.ErrnoException): null {
  if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return null;
  throw error;
}
