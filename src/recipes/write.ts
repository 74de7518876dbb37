import { readFile } from 'node:fs/promises';
import writeFileAtomic from 'write-file-atomic';
import { InputError, messageOf } from '../support/errors.js';

export interface FileChange {
  file: string;
  before: string;
  after: string;
}

/** Replaces each file atomically, keeping its mode and any link to it. Writes none if one has changed since it was read. */
export async function writeChanges(changes: FileChange[]): Promise<void> {
  const due: FileChange[] = [];
  for (const change of changes.filter(({ before, after }) => before !== after)) {
    const now = await readFile(change.file, 'utf8');
    if (now === change.before) due.push(change);
    else if (now !== change.after)
      throw new InputError([
        { file: change.file, message: 'has changed since it was read; nothing was written' },
      ]);
  }
  for (const { file, after } of due) {
    await writeFileAtomic(file, after).catch((error: unknown) => {
      throw new InputError([{ file, message: `cannot be written: ${messageOf(error)}` }]);
    });
  }
}
