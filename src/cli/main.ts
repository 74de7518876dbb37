#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { InputError, RedlineError } from '../support/errors.js';
import { EXIT } from './command.js';
import { say } from './say.js';

/** What each file in `commands/` exports. */
interface CommandModule {
  define(command: Command): void;
}

const COMMANDS = {
  demo: 'Run the bundled simulated study',
  run: 'Start a study or re-attach to it, follow it, and write its results',
  check: 'Dry run: problems, launch commands, the space and the likely cost',
  probe: 'Replay the trace against an endpoint that already runs',
  trace: 'Describe a trace and its windows',
  compare: 'Measure named configs on several trace windows, and say which generalises',
  sweep: 'Measure a matrix of configs at fixed loads, and give their frontier',
  init: 'Write a spec from a launch command or a deployment file, and a trace',
  import: 'Show what a deployment file or a launch command runs',
  export: "Write a study's winner as a command or a config file, or patch it into yours",
  drift: "Compare deployment files, or a study's winner, by meaning",
  list: 'List the studies',
  status: 'Show what a study is doing or waiting for',
  report: "Print a study's summary",
  logs: "Print an engine's log",
  pause: 'Start no more trials; running ones go on',
  resume: 'Go on after a pause',
  propose: 'Measure a config of your choice',
  retry: 'Launch a failed trial again, also with corrected flags',
  extend: "Add to a study's budget",
  seed: "Import another study's measured trials",
  finish: 'End a study now, with the best so far',
  cancel: 'Cancel a study, or one of its trials',
  approve: 'Allow a study that was started through Temporal to run under your account',
  up: 'Keep the local Temporal server, its UI and the workers running',
  down: 'Stop the local stack; its studies resume at the next start',
  worker: "Serve a Temporal cluster: the workflows and the store, this host's GPUs, or both",
};

// A reader that has left, such as `head` or a lost terminal, is no reason to drop a study.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE' && error.code !== 'EIO') throw error;
  });
}

const program = new Command('redline')
  .description('Find the LLM serving config that carries the most of your traffic per GPU within your SLO.')
  .exitOverride();

try {
  const [first, second] = process.argv.slice(2);
  const wanted = first === 'help' ? second : first;
  for (const [name, summary] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary);
    // Only the wanted command is loaded, so that none pays for another's imports.
    if (name === wanted) ((await import(`./commands/${name}.js`)) as CommandModule).define(command);
  }
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
}

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.badInput;
  // The system's own errors, such as a full disk, name their cause and are no bug of ours.
  const isSystemError = error instanceof Error && 'syscall' in error;
  if (!(error instanceof RedlineError || isSystemError)) {
    console.error(error);
    return EXIT.broke;
  }
  const hint = error instanceof RedlineError ? error.hint : undefined;
  say([`error: ${error.message}`, hint].filter(Boolean).join('\n').replaceAll('\n', '\n  '));
  return error instanceof InputError ? EXIT.badInput : EXIT.broke;
}
