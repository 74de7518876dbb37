// The thread's side of `runInThread`.
import { pathToFileURL } from 'node:url';
import { parentPort } from 'node:worker_threads';
import { InputError, RedlineError } from '../support/errors.js';
import { builtFile } from './paths.js';
import type { ThreadContext, ThreadJob, ThreadMessage } from './thread.js';

type Exports = Record<string, (input: unknown, context: ThreadContext<unknown>) => unknown>;

const post = (message: ThreadMessage) => parentPort?.postMessage(message);
const wrapUp = new AbortController();

// Any error but a refusal is left unhandled, which ends the thread.
parentPort?.on('message', (message: ThreadJob | 'wrap up') =>
  message === 'wrap up' ? wrapUp.abort() : void perform(message),
);

async function perform({ module, name, input }: ThreadJob): Promise<void> {
  try {
    const run = ((await import(pathToFileURL(builtFile(module)).href)) as Exports)[name];
    if (!run) throw new Error(`${module} does not export ${name}.`);
    const report = (progress: unknown) => post({ kind: 'progress', progress });
    post({ kind: 'output', output: await run(input, { report, wrapUp: wrapUp.signal }) });
  } catch (error) {
    if (!(error instanceof RedlineError)) throw error;
    const problems = error instanceof InputError ? error.problems : undefined;
    post({ kind: 'refusal', message: error.message, hint: error.hint, problems });
  }
}
