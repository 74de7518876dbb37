import type { Command } from 'commander';
import { LocalStack } from '../../workers/local/stack.js';
import { printResult } from '../command.js';
import { addExamples, addResultOptions, type StoreOptions } from '../options.js';

export function define(command: Command): void {
  addResultOptions(command).action(async (options: StoreOptions) => {
    const stopped = await new LocalStack(options.store).stop();
    printResult(options, { stopped }, () =>
      stopped
        ? 'Stopped the local stack. Its studies resume at the next start.'
        : 'No local stack is running.',
    );
  });
  addExamples(command, 'down');
}
