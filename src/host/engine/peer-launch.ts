import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { PassThrough, pipeline } from 'node:stream';
import { withPort } from '../../engines/endpoints.js';
import type { Seat } from '../../engines/seats.js';
import { freePort } from '../ports.js';
import { Counters } from './counters.js';
import type { Peer, ProcessNews } from './peers.js';
import { type GroupSetup, ProcessGroup } from './process-group.js';
import { withFreeMemory } from './read-back.js';

export interface PeerSetup extends Omit<GroupSetup, 'spread'> {
  seats: Seat[];
  /** Its id, which the leading host must bring. */
  lease: string;
  /** Aborts before the lease ends its processes, so that the leading host does not take their end for a crash. */
  ending: AbortSignal;
}

/** A page's JSON, or a stream of lines. The numbers are the rest of its path. */
type Page = (...numbers: number[]) => unknown;

/**
 * Starts this host's part of a launch, and until the lease ends serves what `Peers` reads of it.
 * Nothing can be started or stopped through those pages.
 */
export async function launchAsPeer(setup: PeerSetup): Promise<Peer> {
  const { study, host, site, seats, ending } = setup;
  const endpoints = seats.map(({ endpoint }) => endpoint);
  const group = new ProcessGroup({ ...setup, spread: { seats } }, endpoints);
  const own = seats.filter((seat) => seat.host === host);
  const inFiles = (study.spec.engine.counters ?? []).filter(({ file }) => file !== undefined);
  const counters = await Counters.open(inFiles, group.processes);

  const feeds = new Map<number, PassThrough>();
  for (const [at, process] of group.processes.entries()) {
    const feed = new PassThrough();
    feeds.set(own[at]!.process, feed);
    const tell = (news: ProcessNews): unknown => feed.destroyed || feed.write(`${JSON.stringify(news)}\n`);
    process.lineListeners.push((line) => tell({ line }));
    await process.start();
    void process.exited.then((exit) => tell({ exit }));
  }

  const pages = new Map<string, Page>([
    ['feed', (process) => feeds.get(process)],
    ['launched', () => withFreeMemory(group.launched, site, study.hardware)],
    ['counters', async () => (await counters.sinceLast(ending)).counters ?? {}],
    [
      'gpus',
      (lastMs, tokens) =>
        site.gpuUsage(Date.now() - lastMs, Date.now(), tokens).map((usage) => ({ ...usage, host })),
    ],
  ]);
  const [{ address }, port] = [own[0]!, await freePort()];
  ending.throwIfAborted();
  const server = createServer(listenerOf(pages, setup.lease)).listen({ host: address, port, signal: ending });
  ending.addEventListener('abort', () => server.closeAllConnections());
  await once(server, 'listening', { signal: ending });
  return { host, url: `http://${withPort(address, port)}` };
}

function listenerOf(pages: Map<string, Page>, lease: string): RequestListener {
  return (request, response) => {
    const [, name = '', ...numbers] = (request.url ?? '').split('/');
    const page = request.headers.authorization === lease ? pages.get(name) : undefined;
    const answer = async (): Promise<void> => {
      const content = await page?.(...numbers.map(Number));
      if (content instanceof PassThrough) {
        response.flushHeaders();
        pipeline(content, response, () => {});
      } else response.writeHead(content === undefined ? 404 : 200).end(JSON.stringify(content));
    };
    answer().catch(() => response.destroy());
  };
}
