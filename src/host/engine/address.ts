import type { Endpoint } from '../../engines/adapter.js';
import { endpointOf, withPort } from '../../engines/endpoints.js';
import { adapterFor } from '../../engines/index.js';
import { type Seat, seatsOn } from '../../engines/seats.js';
import type { Spec } from '../../spec/schema.js';
import { type Config, processesOf } from '../../study/config.js';
import type { Grant } from '../../study/fleet.js';
import { freePort, isPortFree } from '../ports.js';
import { EngineFailure } from './failure.js';

type Process = ReturnType<typeof processesOf>[number];

/** Where each process will listen on this host: on the port that its flags pin, else on a free one. */
export function reserveEndpoints(spec: Spec, config: Config): Promise<Endpoint[]> {
  return Promise.all(processesOf(config).map((process) => reserve(spec, process)));
}

/** The same for this host's part of a launch on several. Only its own host calls a router, so that stays on loopback. */
export function reserveSeats(
  spec: Spec,
  config: Config,
  grants: Grant[],
  { name, address }: { name: string; address: string },
): Promise<Seat[]> {
  const processes = processesOf(config);
  return Promise.all(
    seatsOn(name, grants).map(async (seat) => {
      const process = processes[seat.process]!;
      const endpoint = await reserve(spec, process, process.role === 'router' ? undefined : address);
      return { ...seat, address, endpoint, meeting_port: await freePort() };
    }),
  );
}

async function reserve(spec: Spec, process: Process, address?: string): Promise<Endpoint> {
  const offered = { port: await freePort(), sidePort: await freePort(), address };
  const endpoint = endpointOf(adapterFor(spec.engine.kind), process, offered);
  const { host, port, url } = endpoint;
  const { role } = process;
  if (address !== undefined && !url.includes(`//${withPort(address, port)}`)) {
    const message = `host is ${host}, but other hosts must reach the ${role} at ${address}: leave the host flag out`;
    throw new EngineFailure({ kind: 'bad_flag', message, log_lines: [], role }, false);
  }
  // Some engines would share a busy port without a word, and half the load would go to the other server.
  if (port === offered.port || (await isPortFree(port, host))) return endpoint;
  const message = `port ${port} on ${host} is taken: leave the port flag out to get a free one`;
  throw new EngineFailure({ kind: 'port_in_use', message, log_lines: [], role }, false);
}
