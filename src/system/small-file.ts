import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { InputError, messageOf } from '../support/errors.js';

/** A text file's content, with its byte-order mark if it has one. `noun` is what a larger file cannot be. */
export async function readSmallFile(file: string, maxBytes: number, noun: string): Promise<string> {
  const refuse = (message: string): InputError => new InputError([{ file, message }]);
  const bytes = await buffer(createReadStream(file, { end: maxBytes })).catch(
    (error: NodeJS.ErrnoException) => {
      throw refuse(error.code === 'ENOENT' ? 'no such file' : `cannot be read: ${messageOf(error)}`);
    },
  );
  if (bytes.length > maxBytes) throw refuse(`larger than ${maxBytes / 1024} KiB, so it is not a ${noun}`);
  if (bytes.includes(0)) throw refuse('not UTF-8 text; save it as UTF-8');
  return bytes.toString();
}
