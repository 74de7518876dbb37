import { spawn, type ChildProcess } from 'node:child_process';
import { createInterface } from 'node:readline';
import { messageOf } from '../support/errors.js';
import { log } from '../system/log.js';
import { builtFile } from '../system/paths.js';
import { endLaunch, inheritedTags, newLaunchId } from './process/launch.js';
import { recordLaunch } from './process/ledger.js';
import type { Exit, Job, News } from './process/messages.js';
import { within } from './within.js';

export { sweepLedger } from './process/ledger.js';
export type { Exit };

export interface SuperviseOptions {
  /** Never passed to a shell. */
  argv: string[];
  /** The program's whole environment. */
  env: NodeJS.ProcessEnv;
  cwd?: string;
  /** Output is appended to this file. */
  logPath?: string;
  /** Secrets to hide in the output. */
  redact?: string[];
  /** Each non-empty line of stdout and stderr. */
  onLine?: (line: string) => void;
  /** Locks that stay held until every process is gone. The program does not inherit them. */
  holdFds?: number[];
  /** A folder in which the launch is recorded, for `sweepLedger` after a crash. */
  ledger?: string;
}

export interface Supervised {
  /** The program's own end, after its last lines. Never rejects. */
  exited: Promise<Exit>;
  /** Ends the program and its descendants, and waits until they are gone. Idempotent. */
  stop(): Promise<void>;
}

/** Only a process that SIGKILL cannot end takes this long. Its supervisor then stays, with the locks. */
const STOP_TIMEOUT_MS = 10_000;

/** Runs a program so that neither it nor its descendants outlive this process, however this process ends. */
export function supervise(options: SuperviseOptions): Supervised {
  const { argv, cwd, logPath, redact = [], ledger } = options;
  const id = newLaunchId();
  const job: Job = { id, argv, env: { ...options.env, ...inheritedTags() }, cwd, logPath, redact };
  const supervisor = startSupervisor(options.holdFds ?? []);
  const strikeOut = ledger === undefined ? null : recordLaunch(ledger, id);
  supervisor.stdin?.on('error', () => {}).write(`${JSON.stringify(job)}\n`);

  let group: number | undefined;
  let settle: (exit: Exit) => void;
  const exited = new Promise<Exit>((resolve) => (settle = resolve));
  listen(supervisor, (news) => {
    if (news.kind === 'line') options.onLine?.(news.line);
    else if (news.kind === 'started') group = news.group;
    else if (news.kind === 'exited') settle(news.exit);
    else log.warn({ path: logPath, reason: news.reason }, 'cannot write a log');
  });

  const gone = endOf(supervisor).then(async (end) => {
    // A supervisor that was killed, or broke, has left its work to us.
    if (end.code !== 0) await endLaunch(id, group);
    settle(end);
    strikeOut?.();
  });

  async function stop(): Promise<void> {
    supervisor.stdin?.end();
    if (await within(STOP_TIMEOUT_MS, gone)) return;
    log.warn({ program: argv[0] }, 'a process has not ended after SIGKILL');
    settle({ code: null, signal: 'SIGKILL', spawnError: null });
  }
  let stopping: Promise<void> | undefined;
  return { exited, stop: () => (stopping ??= stop()) };
}

function startSupervisor(holdFds: number[]): ChildProcess {
  return spawn(process.execPath, [builtFile('host/process/supervisor-main.js')], {
    // A session of its own: Ctrl-C and signals to the worker's group must not take it down with the worker.
    detached: true,
    // A debugger or a profiler that was asked of the worker is not meant for the supervisor.
    env: { ...process.env, NODE_OPTIONS: undefined },
    stdio: ['pipe', 'pipe', 'ignore', ...holdFds],
  });
}

function listen(supervisor: ChildProcess, onNews: (news: News) => void): void {
  if (!supervisor.stdout) return;
  const warn = (error: unknown) => log.warn({ reason: messageOf(error) }, 'lost a line from a supervisor');
  createInterface({ input: supervisor.stdout })
    .on('error', warn)
    .on('line', (line) => {
      try {
        onNews(JSON.parse(line) as News);
      } catch (error) {
        warn(error); // A killed supervisor can leave half a line.
      }
    });
}

function endOf(supervisor: ChildProcess): Promise<Exit> {
  return new Promise((resolve) => {
    supervisor.on('error', (error) => resolve({ code: null, signal: null, spawnError: error.message }));
    supervisor.on('close', (code, signal) => resolve({ code, signal, spawnError: null }));
  });
}
