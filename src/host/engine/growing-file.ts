import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';

const NEWLINE = 0x0a;
/** A longer line is no row of a counter's file, and is not kept in memory. */
const MAX_ROW_BYTES = 2 ** 20;

/** A JSON Lines file that another process appends to. */
export class GrowingFile {
  private unfinished: Buffer = Buffer.alloc(0);

  static async fromEnd(path: string): Promise<GrowingFile> {
    return new GrowingFile(path, (await sizeOf(path)) ?? 0);
  }

  private constructor(
    private readonly path: string,
    private offset: number,
  ) {}

  /** Hands over each whole row that is new, and skips lines that are not JSON. False if there is no such file. */
  async readRows(onRow: (row: unknown) => void, signal: AbortSignal): Promise<boolean> {
    const size = await sizeOf(this.path);
    if (size === null) return false;
    if (size < this.offset) [this.offset, this.unfinished] = [0, Buffer.alloc(0)]; // It was begun anew.
    if (size === this.offset) return true;
    try {
      for await (const chunk of createReadStream(this.path, { start: this.offset, end: size - 1, signal })) {
        this.take(chunk as Buffer, onRow);
      }
    } catch {
      signal.throwIfAborted();
      return false;
    }
    return true;
  }

  private take(chunk: Buffer, onRow: (row: unknown) => void): void {
    this.offset += chunk.length;
    const bytes = Buffer.concat([this.unfinished, chunk]);
    const end = bytes.lastIndexOf(NEWLINE) + 1;
    this.unfinished = bytes.subarray(bytes.length - end > MAX_ROW_BYTES ? bytes.length : end);
    for (const line of new TextDecoder().decode(bytes.subarray(0, end)).split('\n')) {
      try {
        onRow(JSON.parse(line));
      } catch {
        continue;
      }
    }
  }
}

async function sizeOf(path: string): Promise<number | null> {
  const status = await stat(path).catch(() => null);
  return status?.isFile() ? status.size : null;
}
