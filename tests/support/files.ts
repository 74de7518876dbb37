import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, describe } from '@jest/globals';

const root = mkdtempSync(join(tmpdir(), 'redline-test-'));
afterAll(() => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));

/** A new empty folder, removed when the test file ends. */
export function scratchFolder() {
  return mkdtempSync(join(root, 'scratch-'));
}

export function scratchFile(name, content) {
  const path = join(scratchFolder(), name);
  writeFileSync(path, content);
  return path;
}

const data = process.env.REDLINE_TEST_DATA;

/** A third-party file, such as `traces/mooncake_synthetic.jsonl`. Use it inside `describeWithData`. */
export function dataFile(path) {
  return resolve(data ?? '', path);
}

export function describeWithData(name, body) {
  if (data && existsSync(data)) return describe(name, body);
  process.stderr.write(`Skipping "${name}": REDLINE_TEST_DATA does not name a folder.\n`);
  return describe.skip(name, body);
}
