import { appendFile } from 'node:fs/promises';

const MAX_PENDING_CHARS = 8 * 2 ** 20;

/** Appends lines to a file without ever blocking or throwing: what a full or stuck disk cannot take is dropped. */
export class Appender {
  private pending = '';
  private writing: Promise<void> = Promise.resolve();
  private failing = false;

  constructor(
    private readonly path: string,
    /** Called once for each run of failed writes. */
    private readonly onError: (error: unknown) => void,
  ) {}

  add(line: string): void {
    if (this.pending === '') this.writing = this.writing.then(() => this.write());
    if (this.pending.length < MAX_PENDING_CHARS) this.pending += `${line}\n`;
  }

  flushed(): Promise<void> {
    return this.writing;
  }

  private async write(): Promise<void> {
    const text = this.pending;
    this.pending = '';
    try {
      await appendFile(this.path, text);
      this.failing = false;
    } catch (error) {
      if (!this.failing) this.onError(error);
      this.failing = true;
    }
  }
}
