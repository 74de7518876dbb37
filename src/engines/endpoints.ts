import type { Args } from '../spec/schema.js';
import { type Config, processesOf, type RoleName } from '../study/config.js';
import type { Endpoint, EngineAdapter } from './adapter.js';
import { countOf, LOOPBACK, wordOf } from './flags.js';

const WILDCARDS = new Map([
  ['0.0.0.0', LOOPBACK],
  ['::', '::1'],
]);
const EXAMPLE_PORT = 8000;
/** Each data-parallel rank may take one more port above a side port. */
const EXAMPLE_SIDE_PORTS = { first: 5600, apart: 16 };

/** Where a process listens: at the address and ports that its flags pin, else at those offered, or on loopback. */
export function endpointOf(
  adapter: EngineAdapter,
  { role, args }: { role: RoleName; args: Args },
  offered: { port: number; sidePort: number; address?: string },
): Endpoint {
  const host = wordOf(args.host ?? offered.address ?? LOOPBACK);
  const port = countOf(args.port) ?? offered.port;
  const reached = WILDCARDS.has(host) ? (offered.address ?? WILDCARDS.get(host)!) : host;
  const path = role === 'router' ? '' : (adapter.basePath?.(args) ?? '');
  return {
    host,
    port,
    side_port: countOf(args[adapter.sidePortFlag ?? '']) ?? offered.sidePort,
    url: `http://${withPort(reached, port)}${path}`,
  };
}

export function withPort(address: string, port: number): string {
  return `${address.includes(':') ? `[${address}]` : address}:${port}`;
}

/** For commands that are shown, not launched. */
export function exampleEndpoints(adapter: EngineAdapter, config: Config): Endpoint[] {
  return processesOf(config).map((process, at) =>
    endpointOf(adapter, process, {
      port: process.role === 'router' ? EXAMPLE_PORT : EXAMPLE_PORT + 1 + at,
      sidePort: EXAMPLE_SIDE_PORTS.first + EXAMPLE_SIDE_PORTS.apart * at,
    }),
  );
}
