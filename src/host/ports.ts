import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { RedlineError } from '../support/errors.js';

// An engine binds its port minutes after it was chosen. This range lies below Linux's ephemeral ports, so no outgoing
// connection takes it meanwhile, and below the defaults of PyTorch, SGLang and Kubernetes node ports.
const FIRST_PORT = 15_000;
const PORT_COUNT = 14_000;
const ATTEMPTS = 200;

/** Oldest first. A port is forgotten only after thousands of later ones, long after its launch has bound it. */
const handedOut = new Set<number>();

/** A port that is free now, and that this process has given to no other launch. */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = FIRST_PORT + randomInt(PORT_COUNT);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if (handedOut.size > PORT_COUNT / 2) handedOut.delete(handedOut.values().next().value!);
    if (await isPortFree(port)) return port;
  }
  throw new RedlineError(`Found no free port from ${FIRST_PORT} to ${FIRST_PORT + PORT_COUNT - 1}.`);
}

/** Binds it for a moment. That also finds a server that would silently share it, as llama.cpp does. */
export function isPortFree(port: number, host = '127.0.0.1'): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', () => resolve(false));
    server.listen({ port, host }, () => server.close(() => resolve(true)));
  });
}
