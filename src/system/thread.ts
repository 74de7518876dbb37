import { Worker } from 'node:worker_threads';
import { InputError, type Problem, RedlineError } from '../support/errors.js';
import { builtFile } from './paths.js';

/** An exported function `(input, context: ThreadContext) => output`, in a module named as under `dist/`. */
export interface ThreadJob {
  module: string;
  name: string;
  input: unknown;
}

export interface ThreadContext<Progress = never> {
  report(progress: Progress): void;
  /** Asks the function to return early with what it has. */
  wrapUp: AbortSignal;
}

export interface ThreadHooks<Progress> {
  /** Ends the thread at once, closing all that it opened, and rejects with the signal's reason. */
  signal?: AbortSignal;
  wrapUp?: AbortSignal;
  onProgress?(progress: Progress): void;
}

/** Errors lose their class on the way between threads, so redline's own travel as data. */
export type ThreadMessage =
  | { kind: 'progress'; progress: unknown }
  | { kind: 'output'; output: unknown }
  | { kind: 'refusal'; message: string; hint?: string; problems?: Problem[] };

/** Runs a function in a thread of its own, which has ended by the time this settles. */
export async function runInThread<Output, Progress = never>(
  job: ThreadJob,
  hooks: ThreadHooks<Progress> = {},
): Promise<Output> {
  hooks.signal?.throwIfAborted();
  const worker = newThread();
  try {
    return (await perform(worker, job, hooks)) as Output;
  } finally {
    await worker.terminate();
  }
}

const KEPT_IDLE_MS = 60_000;
const kept = new Map<string, { worker: Worker; expiry: NodeJS.Timeout }>();
const lastTurns = new Map<string, Promise<unknown>>();

/** For short jobs, which cost less than loading their module: they take turns in a thread that stays for a while. */
export function runInKeptThread<Output>(job: ThreadJob, signal: AbortSignal): Promise<Output> {
  const { module } = job;
  const turn = (lastTurns.get(module) ?? Promise.resolve()).then(async () => {
    signal.throwIfAborted();
    const worker = takeKept(module) ?? newThread();
    worker.ref();
    try {
      const output = await perform(worker, job, { signal });
      worker.removeAllListeners('message').removeAllListeners('exit').removeAllListeners('error');
      const drop = (): void => void takeKept(module)?.terminate();
      worker.on('error', drop).unref();
      kept.set(module, { worker, expiry: setTimeout(drop, KEPT_IDLE_MS).unref() });
      return output as Output;
    } catch (error) {
      await worker.terminate();
      throw error;
    }
  });
  lastTurns.set(
    module,
    turn.catch(() => undefined),
  );
  return turn;
}

function takeKept(module: string): Worker | undefined {
  const idle = kept.get(module);
  kept.delete(module);
  clearTimeout(idle?.expiry);
  return idle?.worker;
}

function newThread(): Worker {
  return new Worker(builtFile('system/thread-main.js'));
}

async function perform<Progress>(
  worker: Worker,
  job: ThreadJob,
  hooks: ThreadHooks<Progress>,
): Promise<unknown> {
  const { signal, wrapUp } = hooks;
  const askToWrapUp = () => worker.postMessage('wrap up');
  const abort = () => worker.emit('error', signal?.reason);
  if (wrapUp?.aborted) askToWrapUp();
  wrapUp?.addEventListener('abort', askToWrapUp);
  signal?.addEventListener('abort', abort);
  worker.postMessage(job);
  try {
    return await outputOf(worker, (progress) => hooks.onProgress?.(progress as Progress));
  } finally {
    wrapUp?.removeEventListener('abort', askToWrapUp);
    signal?.removeEventListener('abort', abort);
  }
}

function outputOf(worker: Worker, onProgress: (progress: unknown) => void): Promise<unknown> {
  return new Promise((resolve, reject) => {
    worker.on('error', reject);
    worker.on('exit', (code) => reject(new Error(`A thread exited with code ${code} and no result.`)));
    worker.on('message', (message: ThreadMessage) => {
      if (message.kind === 'output') return resolve(message.output);
      if (message.kind === 'refusal') {
        const { problems, hint } = message;
        return reject(problems ? new InputError(problems, hint) : new RedlineError(message.message, hint));
      }
      try {
        onProgress(message.progress);
      } catch (error) {
        worker.emit('error', error);
      }
    });
  });
}
