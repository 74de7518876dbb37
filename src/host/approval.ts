import { createHash } from 'node:crypto';
import { mkdir, readdir, readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { z } from 'zod';
import { programsOf } from '../engines/roles.js';
import { specSchema, type Spec } from '../spec/schema.js';
import type { Config } from '../study/config.js';
import {
  configSchema,
  isPlainSim,
  permitOf,
  permitsAll,
  permitsConfig,
  type Permit,
} from '../study/permit.js';
import { messageOf, RedlineError } from '../support/errors.js';
import { canonicalJson } from '../support/plain-data.js';
import { stateFolder } from './engine/state-folder.js';

// A spec names a program, and any account on a machine can reach a loopback port. So a host of the local stack
// starts only what its own account has recorded here. Each record is a file, so writers never meet.

const recordSchema = z.object({
  format: z.literal(1),
  program: z.string(),
  config: configSchema,
  space: z.record(z.string(), z.array(z.json())).nullable(),
});

/** Allows the spec's baseline and its space, and also this one config. */
export async function approve(spec: Spec, config?: Config): Promise<void> {
  const permits = [permitOf(spec), ...(config ? [{ config, space: {} }] : [])];
  if (
    isPlainSim(
      spec,
      permits.map((permit) => permit.config),
    )
  )
    return;
  const [folder, program] = [approvalFolder(), programOf(spec)];
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    if (!(await isPrivateFolder(folder)))
      throw new Error("it or the folder above is not this account's alone");
    for (const permit of permits) {
      const text = canonicalJson({ format: 1, program, ...permit });
      await writeFileAtomic(join(folder, `${digest(program)}-${digest(text)}.json`), text, { mode: 0o600 });
    }
  } catch (error) {
    throw new RedlineError(
      `cannot record the approval in ${folder}: ${messageOf(error)}`,
      'Make both folders yours alone (chmod 700), or point XDG_STATE_HOME at another place.',
    );
  }
}

/** Whether this account allows the spec's whole search or, given a config, that launch. Both are untrusted. */
export async function isApproved(untrusted: Spec, config?: Config): Promise<boolean> {
  const spec = specSchema.safeParse(untrusted).data;
  if (!spec || (config !== undefined && !configSchema.safeParse(config).success)) return false;
  const wanted = permitOf(spec);
  // The baseline always counts: its environment is the one that `--version` runs in.
  const configs = [wanted.config, ...(config ? [config] : [])];
  if (isPlainSim(spec, configs)) return true;
  const permits = await readPermits(programOf(spec));
  const { kind } = spec.engine;
  if (!config) return permits.some((permit) => permitsAll(permit, kind, wanted));
  return configs.every((one) => permits.some((permit) => permitsConfig(permit, kind, one)));
}

export function approvalFolder(): string {
  return stateFolder('approved');
}

/** The model counts as part of the program, as loading one can run its code. */
function programOf(spec: Spec): string {
  const { engine, model } = spec;
  return canonicalJson({
    kind: engine.kind,
    command: engine.command,
    model: model.id,
    ...programsOf(spec),
  });
}

async function readPermits(program: string): Promise<Permit[]> {
  const folder = approvalFolder();
  if (!(await isPrivateFolder(folder))) return [];
  const prefix = digest(program);
  const permits: Permit[] = [];
  for (const name of await readdir(folder)) {
    if (!name.startsWith(prefix) || !name.endsWith('.json')) continue;
    const record = await readRecord(join(folder, name));
    if (record?.program === program) permits.push(record);
  }
  return permits;
}

/** A damaged record allows nothing, and approving again replaces it. */
async function readRecord(path: string): Promise<z.output<typeof recordSchema> | undefined> {
  if (!(await isPrivate(path))) return undefined;
  try {
    return recordSchema.parse(JSON.parse(await readFile(path, 'utf8')));
  } catch {
    return undefined;
  }
}

async function isPrivateFolder(folder: string): Promise<boolean> {
  return (await isPrivate(folder)) && isPrivate(dirname(folder));
}

/** It exists, and no other account can change it. */
async function isPrivate(path: string): Promise<boolean> {
  const status = await stat(path).catch(() => null);
  return status !== null && status.uid === process.getuid?.() && (status.mode & 0o022) === 0;
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}
