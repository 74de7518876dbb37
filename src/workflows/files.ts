import { ApplicationFailure, continueAsNew, TimeoutFailure, workflowInfo } from '@temporalio/workflow';
import type { Chunk } from '../system/chunks.js';
import type { TrialFileRequest } from './messages.js';
import { hostTrialFolder, storedTrialFolder } from './names.js';
import { causeOf, onHost, store } from './proxies.js';

/** A host may be down for days and still bring its logs back. */
const WHEN_IT_RETURNS = { scheduleToStartTimeout: '7d', retry: { maximumAttempts: 10 } } as const;

interface Copy {
  host: string;
  from: string;
  to: string;
  offset: number;
}

/** Copies a trial's log, GPU samples and per-request rows from its hosts to the store, in chunks. */
export async function collectTrialFiles(
  study: string,
  trial: TrialFileRequest['trial'],
  copies: Copy[] = [],
): Promise<void> {
  const hostFolder = hostTrialFolder(study, trial);
  const hosts = [...trial.hosts];
  for (;;) {
    const [copy] = copies;
    if (copy) {
      const chunk = await onHost(copy.host, `read ${copy.from}`, WHEN_IT_RETURNS).readChunk(
        copy.from,
        copy.offset,
      );
      if (chunk) await store(`write ${copy.to}`).writeChunk(copy.to, chunk);
      if (chunk?.more) copy.offset = chunk.next_offset;
      else copies.shift();
    } else {
      const isFinalHost = hosts.length === trial.hosts.length && !workflowInfo().continuedFromExecutionRunId;
      const host = hosts.pop();
      if (host === undefined) return;
      const folder = storedTrialFolder(study, trial.id) + (isFinalHost ? '' : `/on-${host}`);
      const names = await onHost(host, 'list files', WHEN_IT_RETURNS).listFiles(hostFolder);
      copies.push(
        ...names.map((name) => ({ host, from: `${hostFolder}/${name}`, to: `${folder}/${name}`, offset: 0 })),
      );
    }
    if (workflowInfo().continueAsNewSuggested) {
      await continueAsNew<typeof collectTrialFiles>(study, { ...trial, hosts }, copies);
    }
  }
}

/** The next piece of a trial's file, from its host or else from the store. Null if neither has it. */
export async function readTrialFile({ study, trial, name, offset }: TrialFileRequest): Promise<Chunk | null> {
  const host = trial.hosts.at(-1);
  if (host === undefined) return null;
  const promptly = { scheduleToStartTimeout: '5s', retry: { maximumAttempts: 1 } } as const;
  const fromStore = (): Promise<Chunk | null> =>
    store(`read ${name}`, promptly).readChunk(`${storedTrialFolder(study, trial.id)}/${name}`, offset);
  try {
    const path = `${hostTrialFolder(study, trial)}/${name}`;
    return (await onHost(host, `read ${name}`, promptly).readChunk(path, offset)) ?? (await fromStore());
  } catch (error) {
    if (!(causeOf(error) instanceof TimeoutFailure)) throw error;
    const stored = await fromStore();
    if (stored) return stored;
    throw ApplicationFailure.nonRetryable(`${name} is on ${host}, which does not answer`, 'HostUnreachable');
  }
}
