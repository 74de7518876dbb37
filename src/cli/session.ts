import type { Client } from '@temporalio/client';
import { Store } from '../store/store.js';
import { RedlineError } from '../support/errors.js';
import { clusterOptions, connect } from '../workers/connection.js';
import { LOCAL_NAMESPACE, type ServingStack } from '../workers/local/stack-folder.js';
import { LocalStack } from '../workers/local/stack.js';
import { workerOptions } from './options.js';
import { say, sayFetching } from './say.js';

const CALL_TIMEOUT_MS = 15_000;
/** A stack that dies this often within a minute will not be cured by another start. */
const MAX_RESTARTS = 3;

/** Someone ran `redline down` under a command that needed the stack. */
export class StackStopped extends RedlineError {}

/** A command's way to Temporal: the cluster, if an address is set, and otherwise the store's local stack. */
export class Session {
  readonly store: Store;
  private readonly cluster = clusterOptions();
  private readonly local: LocalStack;
  private connected: Client | null = null;
  private held: ServingStack | null = null;
  private restartTimes: number[] = [];

  private constructor(
    storeDir: string,
    readonly signal?: AbortSignal,
  ) {
    this.store = new Store(storeDir);
    this.local = new LocalStack(storeDir);
  }

  /** Runs `work`, then lets go of the stack, which stops unless something else holds it. */
  static async with<T>(
    storeDir: string,
    work: (session: Session) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const session = new Session(storeDir, signal);
    try {
      return await work(session);
    } finally {
      await session.close();
    }
  }

  get isCluster(): boolean {
    return this.cluster !== null;
  }

  get uiUrl(): string | null {
    return this.held?.serving.ui_url ?? null;
  }

  get client(): Client {
    if (!this.connected) throw new Error('The session is not connected.');
    return this.connected;
  }

  /** Whether a stack has ever run for this store, or there is a cluster. */
  get mayHaveWorkflows(): boolean {
    return this.isCluster || this.local.folder.lastPublication() !== null;
  }

  /** Whether studies go on after this command. */
  get outlivesCommand(): boolean {
    return this.isCluster || this.local.isHeldByOthers();
  }

  /** Connects to what already runs, and starts nothing. False if nothing does. */
  async join(): Promise<boolean> {
    const stack = this.cluster ? null : this.local.find();
    if (this.cluster) this.connected ??= await connect(this.cluster);
    else if (stack) this.connected ??= await connectTo(stack);
    return this.connected !== null;
  }

  /** Connects, starting the local stack if need be, and keeps it up. Called again, it replaces a stack that died. */
  async hold(): Promise<void> {
    if (this.cluster) return void (await this.join());
    if (this.held) {
      if (!this.local.isHeld()) throw new StackStopped('the local stack was stopped by `redline down`');
      if (this.local.find()?.owner.pid === this.held.owner.pid) return;
      this.countRestart();
    }
    const options = this.held?.options ?? workerOptions({});
    this.held = await this.local.hold(options, { signal: this.signal, onFetch: sayFetching });
    await this.connected?.connection.close();
    this.connected = await connectTo(this.held);
  }

  moveToBackground(): void {
    if (this.held) this.local.moveToBackground(this.held);
  }

  /** Bounds calls that would wait for ever on a server or a worker that is away. */
  call<T>(calls: (client: Client) => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
    const { client, signal } = this;
    const bounded = (): Promise<T> => client.withDeadline(Date.now() + timeoutMs, () => calls(client));
    // The client never removes its listener, so each call gets a signal of its own.
    return signal ? client.withAbortSignal(AbortSignal.any([signal]), bounded) : bounded();
  }

  private countRestart(): void {
    this.restartTimes = [...this.restartTimes.filter((time) => time > Date.now() - 60_000), Date.now()];
    if (this.restartTimes.length > MAX_RESTARTS) {
      throw new RedlineError('the local stack keeps ending', `Its log is ${this.local.folder.logPath}.`);
    }
  }

  private async close(): Promise<void> {
    await this.connected?.connection.close();
    if (!this.local.isHeld()) return;
    if (this.signal?.aborted && !this.outlivesCommand) say('Stopping the engines.');
    await this.local.release();
  }
}

function connectTo({ serving }: ServingStack): Promise<Client> {
  return connect({ connectionOptions: { address: serving.address }, namespace: LOCAL_NAMESPACE });
}
