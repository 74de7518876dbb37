import { once } from 'node:events';
import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { InputError } from '../../support/errors.js';
import { log } from '../../system/log.js';
import { exitSoon, stopSignal } from '../../system/stop-signal.js';
import { clusterOptions } from '../../workers/connection.js';
import { startWorkers } from '../../workers/start.js';
import {
  addExamples,
  addHostOptions,
  addStoreOption,
  type HostOptions,
  type StoreOptions,
  workerOptions,
} from '../options.js';

type Options = StoreOptions & HostOptions & { role: 'control' | 'host' | 'both'; address?: string };

export function define(command: Command): void {
  const role = new Option('--role <role>', "control: the workflows and the store; host: this host's GPUs");
  command
    .addOption(role.choices(['control', 'host', 'both']).default('both'))
    .option('--address <host:port>', "the cluster, in place of TEMPORAL_ADDRESS or a profile's address");
  addHostOptions(addStoreOption(command)).action(work);
  addExamples(
    command,
    'worker --address temporal.internal:7233 --role control --store /data/redline',
    'worker --address temporal.internal:7233 --role host --gpus 0-3',
  );
}

async function work(options: Options): Promise<void> {
  // Through the variable, so that the namespace, TLS and API key still come from Temporal's settings.
  if (options.address) process.env.TEMPORAL_ADDRESS = options.address;
  const temporal = clusterOptions();
  if (!temporal) {
    throw new InputError(
      [{ message: 'no Temporal address is set' }],
      'Give --address, TEMPORAL_ADDRESS or a Temporal profile. For one machine with no cluster, use `redline up`.',
    );
  }
  log.warn(
    { address: temporal.connectionOptions.address, namespace: temporal.namespace },
    'access control is left to the cluster: whoever can write to this namespace can run programs on its hosts',
  );

  const stopped = once(stopSignal(), 'abort');
  const { hosts, metricsAddress } = workerOptions(options);
  const starting = startWorkers({
    temporal,
    storeDir: resolve(options.store),
    control: options.role !== 'host',
    hosts: options.role === 'control' ? null : hosts,
    requireApproval: false,
    metricsAddress,
  });
  const workers = await Promise.race([starting, stopped.then(() => null)]);
  // Still waiting for the cluster, so there is nothing to wind down.
  if (!workers) process.exit(0);
  log.info({ role: options.role }, 'the worker is ready');
  try {
    await Promise.race([stopped, workers.failed]);
  } finally {
    await workers.stop();
    exitSoon();
  }
}
