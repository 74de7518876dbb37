import { get, type IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import type { Seat } from '../../engines/seats.js';
import type { Counts } from '../../study/counters.js';
import type { GpuUsage } from '../../study/probe.js';
import type { LaunchedProcess } from '../../study/trial.js';
import { messageOf, RedlineError } from '../../support/errors.js';
import type { Exit, Supervised } from '../supervisor.js';

const ANSWER_MS = 30_000;
/** Keeps a firewall from forgetting the connection of a quiet process. */
const KEEP_ALIVE_MS = 30_000;

/** A host that runs part of a launch, and where it tells of that. */
export interface Peer {
  host: string;
  url: string;
}

/** One line of a process's feed. */
export type ProcessNews = { line: string } | { exit: Exit };

/** The other hosts of a launch, as the leading one sees them. */
export class Peers {
  private readonly loss = new AbortController();

  constructor(
    private readonly peers: Peer[],
    private readonly lease: string,
  ) {}

  /** Aborts, with a RedlineError, once one does not answer. Its processes then die, but no config is to blame. */
  get lost(): AbortSignal {
    return this.loss.signal;
  }

  /** A process as if it ran here. Stopping it only stops following: it ends with its own host's lease. */
  follow({ host, process }: Seat, onLine: (line: string) => void): Supervised {
    const peer = this.peers.find((one) => one.host === host)!;
    const stopped = new AbortController();
    const read = async (onExit: (exit: Exit) => void): Promise<never> => {
      const input = await this.open(peer, `/feed/${process}`, stopped.signal);
      for await (const text of createInterface({ input })) {
        const news = JSON.parse(text) as ProcessNews;
        if ('line' in news) onLine(news.line);
        else onExit(news.exit);
      }
      throw new Error('the connection ended');
    };
    const exited = new Promise<Exit>((resolve) => {
      read(resolve).catch((error: unknown) => stopped.signal.aborted || this.lose(peer, error));
    });
    return { exited, stop: () => Promise.resolve(stopped.abort()) };
  }

  async launched(): Promise<LaunchedProcess[]> {
    return (await this.ask<LaunchedProcess[]>('/launched')).flat();
  }

  /** By a duration, as the hosts' clocks may differ. */
  async gpuUsage(lastMs: number, outputTokens: number): Promise<GpuUsage[]> {
    return (await this.ask<GpuUsage[]>(`/gpus/${lastMs}/${outputTokens}`)).flat();
  }

  /** By how much each peer's counter files have grown since the last call. */
  fileCounts(): Promise<Counts[]> {
    return this.ask('/counters');
  }

  private ask<T>(path: string): Promise<T[]> {
    const answers = this.peers.map(async (peer) => {
      try {
        return (await json(await this.open(peer, path, this.lost))) as T;
      } catch (error) {
        throw this.lose(peer, error);
      }
    });
    return Promise.all(answers);
  }

  private open({ url }: Peer, path: string, signal: AbortSignal): Promise<IncomingMessage> {
    const headers = { authorization: this.lease };
    return new Promise((resolve, reject) => {
      const request = get(url + path, { headers, signal, agent: false, timeout: ANSWER_MS }, (response) => {
        response.socket.setTimeout(0).setKeepAlive(true, KEEP_ALIVE_MS);
        if (response.statusCode === 200) resolve(response);
        else request.destroy(new Error(`HTTP ${response.statusCode}`));
      });
      request.on('timeout', () => request.destroy(new Error('no answer'))).on('error', reject);
    });
  }

  private lose({ host, url }: Peer, error: unknown): RedlineError {
    const loss = new RedlineError(`cannot reach ${host} at ${url} (${messageOf(error)})`);
    this.loss.abort(loss);
    return loss;
  }
}
