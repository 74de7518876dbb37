import { mkdir, readdir, readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { RESULT_FORMAT, type StudyResult } from '../study/result.js';
import { InputError, messageOf } from '../support/errors.js';
import { inside, nullIfMissing } from '../system/chunks.js';

const SUMMARY = 'summary.json';
const SPEC = 'spec.json';

/** Results on disk: one folder a study. */
export class Store {
  readonly dir: string;

  constructor(dir: string) {
    this.dir = resolve(dir);
  }

  folder(name: string): string {
    return inside(this.dir, name);
  }

  async names(): Promise<string[]> {
    const entries = (await readdir(this.dir).catch(nullIfMissing)) ?? [];
    return entries.filter((name) => !name.startsWith('.'));
  }

  read(name: string): Promise<StudyResult | null> {
    return readResult(this.folder(name));
  }

  async write(result: StudyResult): Promise<void> {
    const folder = this.folder(result.name);
    await mkdir(folder, { recursive: true });
    await writeJson(join(folder, SUMMARY), result);
    // What the `temporal` CLI needs to reopen the study.
    await writeJson(join(folder, SPEC), result.study.spec);
  }
}

/** The result in a study's folder, wherever that is. Null if it has none. */
export async function readResult(folder: string): Promise<StudyResult | null> {
  const file = join(folder, SUMMARY);
  const text = await readFile(file, 'utf8').catch(nullIfMissing);
  if (text === null) return null;
  let result: Partial<StudyResult> | null;
  try {
    result = JSON.parse(text) as Partial<StudyResult> | null;
  } catch (error) {
    throw new InputError([{ file, message: `is not JSON: ${messageOf(error)}` }]);
  }
  if (Number(result?.format) > RESULT_FORMAT) {
    throw new InputError([{ file, message: `has format ${result?.format}, which needs a newer redline` }]);
  }
  if (result?.format !== RESULT_FORMAT || !result.study || !Array.isArray(result.trials)) {
    throw new InputError([{ file, message: "is not a study's result" }]);
  }
  return result as StudyResult;
}

function writeJson(path: string, data: unknown): Promise<void> {
  return writeFileAtomic(path, `${JSON.stringify(data, null, 2)}\n`);
}
