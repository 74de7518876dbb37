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
  const { signal, wrapUp } = hooks;
  signal?.throwIfAborted();
  const worker = new Worker(builtFile('system/thread-main.js'), { workerData: job });
  const askToWrapUp = () => worker.postMessage('wrap up');
  const abort = () => worker.emit('error', signal?.reason);
  if (wrapUp?.aborted) askToWrapUp();
  wrapUp?.addEventListener('abort', askToWrapUp);
  signal?.addEventListener('abort', abort);
  try {
    return (await outputOf(worker, (progress) => hooks.onProgress?.(progress as Progress))) as Output;
  } finally {
    wrapUp?.removeEventListener('abort', askToWrapUp);
    signal?.removeEventListener('abort', abort);
    await worker.terminate();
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
