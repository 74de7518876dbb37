#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { InputError, RedlineError } from '../support/errors.js';
import { EXIT } from './command.js';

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
  up: 'Keep the local Temporal server, its UI and the workers running',
  down: 'Stop the local stack; its studies resume at the next start',
  worker: "Serve a Temporal cluster: the workflows and the store, this host's GPUs, or both",
};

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
  if (!(error instanceof RedlineError)) {
    console.error(error);
    return EXIT.broke;
  }
  console.error([`error: ${error.message}`, error.hint].filter(Boolean).join('\n').replaceAll('\n', '\n  '));
  return error instanceof InputError ? EXIT.badInput : EXIT.broke;
}
