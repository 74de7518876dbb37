import { readFile, stat, writeFile } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import { parse, stringify } from 'yaml';
import type { ProcessPlan } from '../../engines/command.js';
import { canonicalArgs } from '../../engines/config.js';
import { adapterFor } from '../../engines/index.js';
import { merged } from '../../engines/merge.js';
import { hiddenFlag } from '../../spec/gpu-rules.js';
import type { Args, Spec } from '../../spec/schema.js';
import { type Config, workersOf } from '../../study/config.js';
import type { Problem } from '../../support/errors.js';
import { isMap } from '../../support/plain-data.js';

const MAX_FILE_BYTES = 2 ** 20;
/** The version that Python engines read and write, in which `yes` and `off` are booleans. */
const YAML = { version: '1.1', logLevel: 'error' } as const;

/** An engine's own YAML file of flags. Its errors never quote it, as they go into the study's history. */
async function readFlagFile(path: string): Promise<Args> {
  const status = isAbsolute(path) ? await stat(path).catch(() => null) : null;
  if (!status?.isFile() || status.size > MAX_FILE_BYTES)
    throw new Error(`${path} is not a file of up to 1 MiB on this host`);
  const data = await readFile(path, 'utf8')
    .then((text) => (parse(text, YAML) as unknown) ?? {})
    .catch(() => null);
  if (!isMap(data)) throw new Error(`${path} cannot be read as a YAML map`);
  return data as Args;
}

/** Flags in such files that decide how many GPUs a process takes, and that its own flags do not override. */
export async function flagFileProblems({ engine }: Spec, baseline: Config): Promise<Problem[]> {
  const { fileFlag = '', gpuFlags } = adapterFor(engine.kind);
  const problems = new Map<string, Problem>();
  for (const { name, args } of workersOf(baseline)) {
    const path = args[fileFlag];
    if (typeof path !== 'string') continue;
    const key = `engine.${baseline.roles[name]!.args[fileFlag] ? `roles.${name}.` : ''}args.${fileFlag}`;
    const messages = await readFlagFile(path).then(
      (flags) =>
        Object.entries(canonicalArgs(engine.kind, flags))
          .filter(
            ([flag, value]) =>
              gpuFlags.includes(flag) && args[flag] == null && ![null, false, 1].includes(value as number),
          )
          .map(([flag]) => `${path} ${hiddenFlag(flag)}`),
      (error: Error) => [`${error.message}, so the GPUs that it asks for cannot be counted`],
    );
    for (const message of messages) problems.set(key + message, { key, message });
  }
  return [...problems.values()];
}

/** Writes the file that a plan's command names. */
export async function writeOptions({ path, base, data }: NonNullable<ProcessPlan['options']>): Promise<void> {
  const options = merged(base === null ? {} : await readFlagFile(base), data);
  await writeFile(path, stringify(options, YAML));
}
