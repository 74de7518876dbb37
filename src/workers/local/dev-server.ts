import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { freePort } from '../../host/ports.js';
import { supervise, sweepLedger, type Supervised } from '../../host/supervisor.js';
import { RedlineError } from '../../support/errors.js';
import { LOCAL_NAMESPACE } from './stack-folder.js';
import { findTemporal } from './temporal-program.js';
import { waitForLock } from './wait-for-lock.js';

const LOOPBACK = '127.0.0.1';
const START_TIMEOUT_MS = 60_000;
/** The server's default, a day, would drop a study's history over a weekend. */
const RETENTION = '365 days';
/** By default every activity waits about 100 ms on the server, and every timer a second. */
const DYNAMIC_CONFIG = [
  'history.transferProcessorMaxPollRPS=500',
  'history.timerProcessorMaxPollRPS=500',
  'history.timerProcessorMaxTimeShift="10ms"',
];

export interface DevServerOptions {
  /** Holds the database and the server's log. */
  dir: string;
  port?: number;
  ui: boolean;
  uiPort?: number;
  /** More of the server's dynamic settings, each as `KEY=VALUE`. */
  dynamicConfig?: string[];
}

export interface DevServer extends Pick<Supervised, 'exited' | 'stop'> {
  address: string;
  uiUrl: string | null;
}

/** Starts Temporal's dev server on loopback. It ends with this process, however that ends. */
export async function startDevServer(options: DevServerOptions): Promise<DevServer> {
  const program = await findTemporal();
  const port = options.port ?? (await freePort());
  const uiPort = options.ui ? (options.uiPort ?? (await freePort())) : null;
  const address = `${LOOPBACK}:${port}`;
  const argv = [
    ...[program, 'server', 'start-dev', '--ip', LOOPBACK, '--port', String(port)],
    ...(uiPort === null ? ['--headless'] : ['--ui-port', String(uiPort)]),
    ...['--db-filename', join(options.dir, 'temporal.db')],
    ...[...DYNAMIC_CONFIG, ...(options.dynamicConfig ?? [])].flatMap((setting) => [
      '--dynamic-config-value',
      setting,
    ]),
  ];

  const { server, listening } = await launch(argv, options.dir);
  try {
    await listening;
    await keepHistories(address);
  } catch (error) {
    await server.stop();
    throw error;
  }
  return {
    address,
    uiUrl: uiPort === null ? null : `http://${LOOPBACK}:${uiPort}`,
    exited: server.exited,
    stop: () => server.stop(),
  };
}

async function launch(
  argv: string[],
  dir: string,
): Promise<{ server: Supervised; listening: Promise<void> }> {
  await mkdir(dir, { recursive: true, mode: 0o700 });
  // Temporal would open a database that is in use. The supervisor keeps this lock until the server is gone.
  const lock = await waitForLock(join(dir, 'temporal.lock'), 30_000);
  // Ends a server whose owner and supervisor were both killed.
  const ledger = join(dir, 'launches');
  await sweepLedger(ledger);
  const logPath = join(dir, 'temporal.log');
  let lastLine = '';
  let announce = (): void => {};
  const announced = new Promise<void>((resolve) => (announce = resolve));
  const server = supervise({
    argv,
    env: process.env,
    logPath,
    ledger,
    holdFds: [lock.fd],
    // An answer on the port could come from another server; the banner says that this one has it.
    onLine: (line) =>
      /^(Temporal )?Server: /.test(line) ? announce() : (lastLine = line.trim() || lastLine),
  });
  void server.exited.then(() => lock.release());

  const fail = (what: string): never => {
    throw new RedlineError(`the Temporal server ${what}: ${lastLine}`, `Its log is ${logPath}.`);
  };
  const listening = Promise.race([
    announced,
    server.exited.then(() => fail('did not start')),
    sleep(START_TIMEOUT_MS, null, { ref: false }).then(() => fail('is not ready after a minute')),
  ]);
  return { server, listening };
}

async function keepHistories(address: string): Promise<void> {
  const connection = await Connection.connect({ address });
  try {
    await connection.workflowService.updateNamespace({
      namespace: LOCAL_NAMESPACE,
      config: { workflowExecutionRetentionTtl: msToTs(RETENTION) },
    });
  } finally {
    await connection.close();
  }
}
