import { setTimeout as sleep } from 'node:timers/promises';
import {
  makeTelemetryFilterString,
  NativeConnection,
  Runtime,
  type Logger,
  type LogLevel,
  type LogMetadata,
} from '@temporalio/worker';
import { messageOf } from '../support/errors.js';
import { log } from '../system/log.js';
import type { TemporalTarget } from './connection.js';

const LEVELS = { TRACE: 'trace', DEBUG: 'debug', INFO: 'debug', WARN: 'warn', ERROR: 'error' } as const;

/** Temporal passes (message, fields), and pino takes (fields, message). The SDK's own news is only debug here. */
function write(level: LogLevel, message: string, { error, ...fields }: LogMetadata = {}): void {
  log[LEVELS[level]]({ ...fields, ...(error === undefined ? {} : { err: error as unknown }) }, message);
}

const logger: Logger = {
  log: write,
  trace: (message, fields) => write('TRACE', message, fields),
  debug: (message, fields) => write('DEBUG', message, fields),
  info: (message, fields) => write('INFO', message, fields),
  warn: (message, fields) => write('WARN', message, fields),
  error: (message, fields) => write('ERROR', message, fields),
};

/** Once in a process, before its first connection. */
export function installRuntime(metricsAddress: string | undefined): void {
  Runtime.install({
    logger,
    // The command decides what a signal means.
    shutdownSignals: [],
    telemetryOptions: {
      logging: { forward: {}, filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }) },
      ...(metricsAddress ? { metrics: { prometheus: { bindAddress: metricsAddress } } } : {}),
    },
  });
}

/** A worker that starts before its cluster, as after a reboot, waits for it. */
export async function connectWhenUp({ connectionOptions }: TemporalTarget): Promise<NativeConnection> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await NativeConnection.connect(connectionOptions);
    } catch (error) {
      const fields = { address: connectionOptions.address, reason: messageOf(error) };
      if (attempt % 60 === 0) log.warn(fields, 'cannot reach Temporal yet; trying again');
      await sleep(1000);
    }
  }
}
