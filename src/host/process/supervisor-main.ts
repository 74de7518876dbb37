// The supervisor process. It runs one program, and ends all of it when the program exits or stdin closes.
// It loads no library, so that it starts quickly and stays small.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../support/errors.js';
import { Appender } from '../appender.js';
import { endLaunch, markDescendants, tagOf } from './launch.js';
import { LineSplitter } from './lines.js';
import type { Exit, Job, News } from './messages.js';

/** How long an exit waits for the last output. Surviving descendants can keep the pipes open for longer. */
const DRAIN_MS = 250;
const MAX_UNSENT_BYTES = 16 * 2 ** 20;

const input = createInterface({ input: process.stdin });
const told = new Promise((resolve) => {
  input.on('close', resolve).on('error', resolve);
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, resolve);
});
process.stdout.on('error', () => {}); // The worker may be dead, and the teardown must go on.
input.once('line', (line) => void run(JSON.parse(line) as Job).then(leave));

async function run(job: Job): Promise<void> {
  const logFile = job.logPath
    ? new Appender(job.logPath, (error) => tell({ kind: 'log_failed', reason: messageOf(error) }))
    : null;
  markDescendants(job.id);
  const program = start(job, (line) => {
    logFile?.add(line);
    // A worker that does not read must neither block the program nor fill this process's memory.
    if (process.stdout.writableLength < MAX_UNSENT_BYTES) tell({ kind: 'line', line });
  });
  if (program.group !== undefined) tell({ kind: 'started', group: program.group });

  const drained = () => Promise.race([program.output.then(() => logFile?.flushed()), sleep(DRAIN_MS)]);
  const reported = program.exit.then(async (exit) => {
    await drained();
    tell({ kind: 'exited', exit });
  });
  await Promise.race([told, program.exit]);
  await endLaunch(job.id, program.group);
  await reported;
  await drained();
}

interface Program {
  group?: number;
  exit: Promise<Exit>;
  /** Resolves at the end of its output. */
  output: Promise<unknown>;
}

function start(job: Job, onLine: (line: string) => void): Program {
  const failed = (error: unknown): Exit => ({ code: null, signal: null, spawnError: messageOf(error) });
  const [command = '', ...args] = job.argv;
  try {
    // Node marks the descriptors that it inherited close-on-exec, so the program gets no lock.
    const child = spawn(command, args, {
      cwd: job.cwd,
      env: { ...job.env, ...tagOf(job.id) },
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    return {
      group: child.pid,
      exit: new Promise((resolve) => {
        child.on('error', (error) => resolve(failed(error)));
        child.on('exit', (code, signal) => resolve({ code, signal, spawnError: null }));
      }),
      output: Promise.allSettled([child.stdout, child.stderr].map((pipe) => read(pipe, job.redact, onLine))),
    };
  } catch (error) {
    return { exit: Promise.resolve(failed(error)), output: Promise.resolve() };
  }
}

async function read(pipe: Readable, secrets: string[], onLine: (line: string) => void): Promise<void> {
  const splitter = new LineSplitter(secrets, onLine);
  pipe.setEncoding('utf8').on('data', (text: string) => splitter.write(text));
  await once(pipe, 'close');
  splitter.endLine();
}

function tell(news: News): void {
  process.stdout.write(`${JSON.stringify(news)}\n`);
}

/** Once the worker has taken all the news, or is gone. */
function leave(): void {
  process.stdout.write('', () => process.exit());
}
