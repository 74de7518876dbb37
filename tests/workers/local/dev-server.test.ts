import { once } from 'node:events';
import { createServer } from 'node:net';
import { Client, Connection } from '@temporalio/client';
import { afterEach, expect, test } from '@jest/globals';
import { isPortFree } from '../../../src/host/ports.js';
import { startDevServer } from '../../../src/workers/local/dev-server.js';
import { scratchFolder } from '../../support/files.js';

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

async function started(options) {
  const server = await startDevServer(options);
  cleanups.push(() => server.stop());
  const connection = await Connection.connect({ address: server.address });
  cleanups.push(() => connection.close());
  return { server, connection, client: new Client({ connection }) };
}

test('keeps workflows across restarts, for long, and serves the UI on loopback', async () => {
  const dir = scratchFolder();
  const first = await started({ dir, ui: false });
  await first.client.workflow.start('anything', { workflowId: 'kept', taskQueue: 'nobody' });
  await first.server.stop();
  expect(await isPortFree(Number(first.server.address.split(':')[1]))).toBe(true);

  const { server, connection, client } = await started({ dir, ui: true });
  expect((await client.workflow.getHandle('kept').describe()).status.name).toBe('RUNNING');
  const { config } = await connection.workflowService.describeNamespace({ namespace: 'default' });
  expect(Number(config.workflowExecutionRetentionTtl.seconds)).toBe(365 * 86_400);
  expect(server.uiUrl).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect((await fetch(server.uiUrl)).status).toBe(200);
});

test('a port in use is an error with its cause, whoever answers there', async () => {
  const squatter = createServer((socket) => socket.destroy());
  await once(squatter.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => squatter.close());
  await expect(
    startDevServer({ dir: scratchFolder(), port: squatter.address().port, ui: false }),
  ).rejects.toThrow(/did not start.*in use/);
});

test('a second server waits for the database', async () => {
  const dir = scratchFolder();
  const { server } = await started({ dir, ui: false });
  const order = [];
  const second = started({ dir, ui: false }).then(() => order.push('second started'));
  await new Promise((resolve) => setTimeout(resolve, 2000));
  order.push('first stopping');
  await server.stop();
  await second;
  expect(order).toEqual(['first stopping', 'second started']);
});
