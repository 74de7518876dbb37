import type { Command } from 'commander';
import { table } from '../../report/text.js';
import { InputError, RedlineError } from '../../support/errors.js';
import { exitSoon, stopSignal } from '../../system/stop-signal.js';
import { clusterOptions } from '../../workers/connection.js';
import { thisProcess } from '../../workers/local/process-identity.js';
import { LOCAL_NAMESPACE, type ServingStack } from '../../workers/local/stack-folder.js';
import { LocalStack } from '../../workers/local/stack.js';
import { printResult } from '../command.js';
import {
  addExamples,
  addHostOptions,
  addResultOptions,
  type HostOptions,
  type StoreOptions,
  workerOptions,
} from '../options.js';
import { say, sayFetching } from '../say.js';

type UpOptions = StoreOptions & HostOptions & { foreground?: boolean };

export function define(command: Command): void {
  addHostOptions(addResultOptions(command))
    .option('--foreground', 'stay in the foreground and log to stderr, for a service manager')
    .action(async (options: UpOptions) => {
      const cluster = clusterOptions()?.connectionOptions.address;
      if (cluster)
        say(`Other commands will use ${cluster}, not this stack, while a Temporal address is set.`);
      await (options.foreground ? foreground : background)(new LocalStack(options.store), options);
    });
  addExamples(command, 'up', 'up --gpus 4-7 --store /data/redline');
}

async function background(local: LocalStack, options: UpOptions): Promise<void> {
  const wanted = workerOptions(options);
  const stack = await local.hold(wanted, { onFetch: sayFetching });
  // A plain `up` accepts a stack with any options.
  if (!sameOptions(wanted, workerOptions({})) && !sameOptions(wanted, stack.options)) {
    throw new InputError(
      [{ message: `the local stack already runs with other options: ${JSON.stringify(stack.options)}` }],
      'Run `redline down` first; its studies resume at the next start.',
    );
  }
  local.moveToBackground(stack);
  await local.release();
  printAddresses(stack, local.folder.logPath, options);
}

function sameOptions(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

async function foreground(local: LocalStack, options: UpOptions): Promise<void> {
  const signal = stopSignal();
  const { serveStack } = await import('../../workers/local/serve.js');
  local.folder.hold(thisProcess());
  const served = await serveStack(local.folder, workerOptions(options), {
    signal,
    onServing: (stack) => printAddresses(stack, null, options),
  }).finally(exitSoon);
  if (!served) throw new RedlineError('the local stack already runs', 'Run `redline down` first.');
}

function printAddresses(stack: ServingStack, log: string | null, options: UpOptions): void {
  const { address, ui_url } = stack.serving;
  const facts = { address, ui_url, namespace: LOCAL_NAMESPACE, pid: stack.owner.pid, log };
  printResult(options, facts, () =>
    table([['Temporal', address], ['UI', ui_url ?? 'none'], ...(log ? [['Log', log]] : [])]).join('\n'),
  );
}
