import { randomUUID } from 'node:crypto';
import { join, parse } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowFailedError } from '@temporalio/client';
import type { Command } from 'commander';
import { plainLines } from '../../report/text.js';
import type { Store } from '../../store/store.js';
import type { Trial } from '../../study/trial.js';
import { InputError, RedlineError } from '../../support/errors.js';
import { type Chunk, chunkBytes, readChunk } from '../../system/chunks.js';
import type { TrialFileRequest } from '../../workflows/messages.js';
import { hostTrialFolder, storedTrialFolder, WORKFLOW_QUEUE } from '../../workflows/names.js';
import { wholeNumber } from '../command.js';
import { explain } from '../follow.js';
import { findAny, type Found } from '../observe.js';
import { addExamples, addStoreOption, type StoreOptions, validName } from '../options.js';
import { Session } from '../session.js';

const LOG_NAME = 'engine.log';
/** Each look is a workflow, so a quiet log is looked at less and less often. */
const FOLLOW_EVERY_MS = { least: 2000, most: 30_000 };
const READ_TIMEOUT_MS = 30_000;

type Options = StoreOptions & { trial?: number; follow?: boolean };
type Logged = Pick<Trial, 'id' | 'started_at' | 'hosts' | 'outcome' | 'phase'> &
  Partial<Pick<Trial, 'origin'>>;

export function define(command: Command): void {
  addStoreOption(command.argument('<study>', "the study's name", validName))
    .option('--trial <id>', 'the trial (default: the last that was launched)', wholeNumber)
    .option('-f, --follow', 'keep printing until the trial ends')
    .action((name: string, options: Options) =>
      Session.with(options.store, (session) => printLog(session, name, options)),
    );
  addExamples(command, 'logs chat-8b --trial 3 --follow');
}

async function printLog(session: Session, name: string, options: Options): Promise<void> {
  const decoder = new StringDecoder();
  let id = options.trial;
  let offset = 0;
  let waitMs = FOLLOW_EVERY_MS.least;
  for (;;) {
    const before = offset;
    const study = await findAny(session, name);
    const trial = chooseTrial(name, study, id);
    id = trial?.id;
    let chunk: Chunk | null = null;
    while (trial && (chunk = await readLog(session, { study: name, trial, name: LOG_NAME, offset }))) {
      const text = decoder.write(chunkBytes(chunk));
      // A file or a pipe gets the log as it is.
      process.stdout.write(process.stdout.isTTY ? plainLines(text) : text);
      offset = chunk.next_offset;
      if (!chunk.more) break;
    }
    if (!options.follow || !study.open || trial?.outcome || !process.stdout.writable) {
      if (!chunk && offset === 0) throw noLog(name, trial);
      return;
    }
    waitMs = offset > before ? FOLLOW_EVERY_MS.least : Math.min(FOLLOW_EVERY_MS.most, 2 * waitMs);
    await awaitNews(session, name, trial, waitMs);
  }
}

/** Waits, but not past the trial's next phase or its end. Asking for those starts no workflow. */
async function awaitNews(
  session: Session,
  name: string,
  trial: Logged | undefined,
  waitMs: number,
): Promise<void> {
  for (let leftMs = waitMs; leftMs > 0; leftMs -= FOLLOW_EVERY_MS.least) {
    await sleep(FOLLOW_EVERY_MS.least);
    const found = await findAny(session, name);
    if (!found.open || chooseTrial(name, found, trial?.id)?.phase !== trial?.phase) return;
  }
}

function chooseTrial(name: string, { result }: Found, id: number | undefined): Logged | undefined {
  const trials: Logged[] = result?.trials ?? [];
  if (id === undefined) return trials.findLast(({ hosts, origin }) => hosts.length > 0 && !origin);
  const trial = trials.find((candidate) => candidate.id === id);
  if (!trial) throw new InputError([{ message: `${name} has no trial ${id}` }]);
  return trial;
}

async function readLog(session: Session, request: TrialFileRequest): Promise<Chunk | null> {
  if (!(await session.join())) return readFromDisk(session.store, request);
  const { study, trial } = request;
  const { id, started_at, hosts } = trial;
  try {
    return await session.call(
      (client) =>
        client.workflow.execute('readTrialFile', {
          workflowId: `${study}/read-${randomUUID()}`,
          taskQueue: WORKFLOW_QUEUE,
          workflowExecutionTimeout: READ_TIMEOUT_MS,
          args: [{ ...request, trial: { id, started_at, hosts } }],
        }) as Promise<Chunk | null>,
      READ_TIMEOUT_MS,
    );
  } catch (error) {
    // A cluster with no worker, or without the trial's host: this machine may have a copy.
    const here = await readFromDisk(session.store, request);
    if (here) return here;
    throw error instanceof WorkflowFailedError ? explain(study, error) : error;
  }
}

/** The log of an interrupted trial is still in the folder of the local stack's host. */
async function readFromDisk(
  store: Store,
  { study, trial, name, offset }: TrialFileRequest,
): Promise<Chunk | null> {
  const worker = parse(trial.hosts.at(-1) ?? '').name;
  const onHost = join(store.hostFolder(worker), hostTrialFolder(study, trial), name);
  const stored = join(store.dir, storedTrialFolder(study, trial.id), name);
  return (await readChunk(onHost, offset)) ?? readChunk(stored, offset);
}

function noLog(name: string, trial: Logged | undefined): RedlineError {
  if (!trial) return new RedlineError(`${name} has launched no engine`);
  const { origin, id } = trial;
  const hint = origin
    ? `It was reused: see \`redline logs ${origin.study} --trial ${origin.trial}\`.`
    : undefined;
  return new RedlineError(`found no log of trial ${id} of ${name}`, hint);
}
