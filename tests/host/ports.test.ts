import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, test } from '@jest/globals';
import { freePort, isPortFree } from '../../src/host/ports.js';

test('no port is handed out twice, or from the ephemeral range', async () => {
  const ports = await Promise.all(Array.from({ length: 600 }, freePort));
  expect(new Set(ports).size).toBe(600);
  expect(Math.max(...ports)).toBeLessThan(32_768);
});

test('a port is not free while a server has it', async () => {
  const port = await freePort();
  const server = createServer().listen(port, '127.0.0.1');
  await once(server, 'listening');
  expect(await isPortFree(port)).toBe(false);
  await once(server.close(), 'close');
  expect(await isPortFree(port)).toBe(true);
});
