import { spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, RedlineError } from '../../support/errors.js';
import { builtFile } from '../../system/paths.js';
import type { StartFailure } from './main.js';
import { isAlive, type ProcessIdentity, thisProcess } from './process-identity.js';
import { type ServingStack, StackFolder, type StackOptions } from './stack-folder.js';
import { type FindOptions, findTemporal } from './temporal-program.js';

const POLL_MS = 50;
const START_TIMEOUT_MS = 180_000;
const STOP_TIMEOUT_MS = 45_000;

/** A command's handle on the local stack of one store. The stack is a process of its own. */
export class LocalStack {
  readonly folder: StackFolder;
  private readonly self = thisProcess();

  constructor(storeDir: string) {
    this.folder = new StackFolder(storeDir);
  }

  /** The stack, if it is up. */
  find(): ServingStack | null {
    const publication = this.folder.publication();
    return publication?.serving ? { ...publication, serving: publication.serving } : null;
  }

  /** Joins the stack, starting it with these options if need be, and keeps it up while this process lives. */
  async hold(
    options: StackOptions,
    hooks: { signal?: AbortSignal; onFetch?: FindOptions['onFetch'] } = {},
  ): Promise<ServingStack> {
    this.folder.hold(this.self);
    if (!this.find()) await findTemporal({ onFetch: hooks.onFetch });
    const deadline = Date.now() + START_TIMEOUT_MS;
    let started: StackProcess | undefined;
    try {
      for (;;) {
        const stack = this.find();
        if (stack) return stack;
        hooks.signal?.throwIfAborted();
        if (started?.failure) throw started.failure;
        if (!this.isHeld()) throw new RedlineError('the local stack was stopped as it started');
        if (Date.now() > deadline)
          throw startError(this.folder, { message: 'the local stack did not start' });
        if (!this.folder.publication() && !started?.running) started = startProcess(this.folder, options);
        await sleep(POLL_MS);
      }
    } finally {
      started?.letGo();
    }
  }

  /** False after `hold` once someone has stopped the stack on purpose. */
  isHeld(): boolean {
    return this.folder.isHeldBy(this.self);
  }

  /** Lets the stack outlive every command. */
  moveToBackground(stack: ServingStack): void {
    this.folder.hold(stack.owner);
  }

  /** Whether the stack will go on after this process. */
  isHeldByOthers(): boolean {
    return this.folder.holders().some(({ pid }) => pid !== this.self.pid);
  }

  /** Lets go. The last holder waits here until the engines and the server are gone. */
  async release(): Promise<void> {
    this.folder.release(this.self);
    const owner = this.folder.publication()?.owner;
    if (owner) await waitForEnd(owner, () => !this.isHeldByOthers());
  }

  /** Stops the stack, whoever holds it. Returns whether there was one. */
  async stop(): Promise<boolean> {
    const owner = this.folder.publication()?.owner;
    for (const holder of this.folder.holders()) this.folder.release(holder);
    if (owner) await waitForEnd(owner, () => !this.isHeldByOthers());
    return owner !== undefined;
  }
}

/** Waits while the owner is `expected` to end, and kills one that hangs: its supervisors then end the rest. */
async function waitForEnd(owner: ProcessIdentity, expected: () => boolean): Promise<void> {
  const deadline = Date.now() + STOP_TIMEOUT_MS;
  while (expected() && isAlive(owner)) {
    if (Date.now() > deadline) process.kill(owner.pid, 'SIGKILL');
    await sleep(POLL_MS);
  }
}

interface StackProcess {
  running: boolean;
  failure?: Error;
  letGo(): void;
}

function startProcess(folder: StackFolder, options: StackOptions): StackProcess {
  const logFd = openSync(folder.logPath, 'a', 0o600);
  const argv = [builtFile('workers/local/main.js'), folder.storeDir, JSON.stringify(options)];
  // Detached, so that Ctrl-C and a lost terminal reach only the command.
  const child = spawn(process.execPath, argv, { detached: true, stdio: ['ignore', logFd, logFd, 'ipc'] });
  closeSync(logFd);
  const started: StackProcess = {
    running: true,
    letGo() {
      if (child.connected) child.disconnect();
      child.unref();
    },
  };
  child.on('message', (failure) => (started.failure = startError(folder, failure as StartFailure)));
  child.on('error', (error) => (started.failure = error));
  child.on('close', (code) => {
    started.running = false;
    if (code !== 0)
      started.failure ??= startError(folder, { message: 'the local stack ended as it started' });
  });
  return started;
}

function startError(folder: StackFolder, { message, hint, problems }: StartFailure): Error {
  if (problems) return new InputError(problems, hint);
  return new RedlineError(message, hint ?? `Its log is ${folder.logPath}.`);
}
