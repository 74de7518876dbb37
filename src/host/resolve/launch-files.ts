import { createHash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import { adapterFor } from '../../engines/index.js';
import type { Spec } from '../../spec/schema.js';
import { type Config, workersOf } from '../../study/config.js';

const MAX_FILE_BYTES = 2 ** 20;
const SCRIPT = /\.(sh|bash|py|[cm]?js)$/;

/**
 * A digest of the wrapper scripts and the engine's own config files that a launch reads, as an edit to one changes
 * the config as surely as a flag does. Null if there are none.
 */
export async function launchFilesDigest({ engine }: Spec, baseline: Config): Promise<string | null> {
  const { fileFlag = '' } = adapterFor(engine.kind);
  const commands = [engine, ...Object.values(engine.roles ?? {})].map((owner) => owner?.command ?? []);
  const paths = [
    // Other words may name files that the command writes.
    ...commands.flatMap((words) => words.filter((word, at) => at === 0 || SCRIPT.test(word))),
    ...workersOf(baseline).map(({ args }) => args[fileFlag]),
  ].filter((path) => typeof path === 'string' && isAbsolute(path)) as string[];
  const contents = (await Promise.all([...new Set(paths)].map(readIfSmall))).filter(
    (bytes) => bytes !== null,
  );
  if (contents.length === 0) return null;
  return createHash('sha256').update(Buffer.concat(contents)).digest('hex').slice(0, 16);
}

async function readIfSmall(path: string): Promise<Buffer | null> {
  const status = await stat(path).catch(() => null);
  return status?.isFile() && status.size <= MAX_FILE_BYTES ? readFile(path).catch(() => null) : null;
}
