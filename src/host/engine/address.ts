import type { Endpoint } from '../../engines/adapter.js';
import { endpointOf } from '../../engines/endpoints.js';
import { adapterFor } from '../../engines/index.js';
import type { Spec } from '../../spec/schema.js';
import { type Config, processesOf } from '../../study/config.js';
import { freePort, isPortFree } from '../ports.js';
import { EngineFailure } from './failure.js';

/** Where each process will listen on this host: on the port that its flags pin, else on a free one. */
export function reserveEndpoints(spec: Spec, config: Config): Promise<Endpoint[]> {
  return Promise.all(
    processesOf(config).map(async (process) => {
      const offered = { port: await freePort(), sidePort: await freePort() };
      const endpoint = endpointOf(adapterFor(spec.engine.kind), process, offered);
      const { host, port } = endpoint;
      // Some engines would share a busy port without a word, and half the load would go to the other server.
      if (port === offered.port || (await isPortFree(port, host))) return endpoint;
      const message = `port ${port} on ${host} is taken: leave the port flag out to get a free one`;
      throw new EngineFailure({ kind: 'port_in_use', message, log_lines: [], role: process.role }, false);
    }),
  );
}
