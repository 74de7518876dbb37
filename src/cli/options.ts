import { existsSync } from 'node:fs';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { studyName } from '../spec/schema.js';
import type { StackOptions } from '../workers/local/stack-folder.js';
import { wholeNumber } from './command.js';

const SIM_GPUS = 8;
const MAX_GPUS = 1024;

export interface StoreOptions {
  store: string;
  json?: boolean;
}

export interface HostOptions {
  name?: string;
  gpus?: number[];
  simGpus?: number;
  devices?: string;
  metrics?: string;
  advertise?: string;
}

export function addStoreOption(command: Command): Command {
  return command.option('--store <folder>', 'where results and the local stack are kept', '.redline');
}

export function addResultOptions(command: Command): Command {
  return addStoreOption(command).option('--json', 'print the result as JSON');
}

/** For a command that operates on one study. */
export function addStudyArgument(command: Command): Command {
  return addResultOptions(command).argument('<study>', "the study's name", validName);
}

export function addExamples(command: Command, ...examples: string[]): Command {
  const lines = examples.map((example) => `  redline ${example}`);
  return command.addHelpText('after', ['', lines.length > 1 ? 'Examples:' : 'Example:', ...lines].join('\n'));
}

export function addHostOptions(command: Command): Command {
  // A local stack has no other hosts.
  if (command.name() === 'worker') {
    command.option(
      '--advertise <ip>',
      'take part in trials on several hosts, which reach this one here',
      ownAddress,
    );
  }
  return command
    .option(
      '--name <name>',
      "this host's name, which must survive restarts (default: the hostname)",
      validName,
    )
    .option('--gpus <indices>', 'the GPUs to use, such as 0,1 or 4-7 (default: all)', gpuIndices)
    .option('--sim-gpus <count>', `virtual GPUs for the sim engine (default: ${SIM_GPUS})`, simGpuCount)
    .option('--devices <file>', 'a description of GPUs that nvidia-smi does not list', (path) =>
      resolve(path),
    )
    .option('--metrics <address>', 'serve Prometheus metrics here, such as 127.0.0.1:9464', bindAddress);
}

export function workerOptions({
  name,
  gpus,
  simGpus,
  devices,
  metrics,
  advertise,
}: HostOptions): StackOptions {
  return {
    hosts: {
      worker: name ?? hostname(),
      gpus,
      simGpus: simGpus ?? SIM_GPUS,
      devicesFile: devices,
      address: advertise,
    },
    metricsAddress: metrics,
  };
}

/** A study's name as it is, or a results folder as an absolute path. */
export function seedSource(text: string): string {
  const isName = studyName.safeParse(text).success && !existsSync(join(text, 'summary.json'));
  return isName ? text : resolve(text);
}

export function validName(text: string): string {
  const { error } = studyName.safeParse(text);
  if (error) throw new InvalidArgumentError(`A name must ${error.issues[0]?.message}.`);
  return text;
}

function gpuIndices(text: string): number[] {
  const indices = text.split(',').flatMap((part) => {
    const [, first, last = first] = /^\s*(\d+)(?:-(\d+))?\s*$/.exec(part) ?? [];
    const [from, to] = [Number(first), Number(last)];
    if (!(from <= to && to < MAX_GPUS))
      throw new InvalidArgumentError('Expected indices, such as 0,1 or 4-7.');
    return Array.from({ length: to - from + 1 }, (_, offset) => from + offset);
  });
  return [...new Set(indices)].sort((a, b) => a - b);
}

function simGpuCount(text: string): number {
  if (wholeNumber(text) > MAX_GPUS) throw new InvalidArgumentError(`Expected at most ${MAX_GPUS}.`);
  return Number(text);
}

function ownAddress(text: string): string {
  if (isIP(text) !== 0 && /[1-9a-f]/i.test(text)) return text;
  throw new InvalidArgumentError(
    "Expected one of this machine's IP addresses, with no port, such as 10.0.0.7.",
  );
}

function bindAddress(text: string): string {
  if (/^([\d.]+|\[[\da-f:]+\]):\d{1,5}$/i.test(text)) return text;
  throw new InvalidArgumentError('Expected an IP address and a port, such as 127.0.0.1:9464.');
}
