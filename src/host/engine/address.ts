import { isIPv6 } from 'node:net';
import type { EngineAdapter } from '../../engines/adapter.js';
import { countOf, LOOPBACK, wordOf } from '../../engines/flags.js';
import type { Args } from '../../spec/schema.js';
import { freePort, isPortFree } from '../ports.js';
import { EngineFailure } from './failure.js';

const WILDCARDS: Record<string, string> = { '0.0.0.0': LOOPBACK, '::': '::1' };

export interface Address {
  port: number;
  url: string;
}

/** Where a process with these flags will listen: on the port that they pin, else on a free one. */
export async function addressFor(adapter: EngineAdapter, args: Args): Promise<Address> {
  const bound = wordOf(args.host ?? LOOPBACK);
  const pinned = countOf(args.port);
  // Some engines would share a busy port without a word, and half the load would go to the other server.
  if (pinned !== null && !(await isPortFree(pinned, bound))) {
    const message = `port ${pinned} on ${bound} is taken: leave the port flag out to get a free one`;
    throw new EngineFailure({ kind: 'port_in_use', message, log_lines: [] }, false);
  }
  const port = pinned ?? (await freePort());
  const host = WILDCARDS[bound] ?? bound;
  return {
    port,
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${port}${adapter.basePath?.(args) ?? ''}`,
  };
}
