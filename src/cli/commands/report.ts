import type { Command } from 'commander';
import { RedlineError } from '../../support/errors.js';
import { findAny } from '../observe.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';
import { Session } from '../session.js';
import { printSummary } from '../summary.js';

export function define(command: Command): void {
  addStudyArgument(command).action((name: string, options: StoreOptions) =>
    Session.with(options.store, async (session) => {
      const { result } = await findAny(session, name);
      if (!result) throw new RedlineError(`${name} has no results yet`, `See \`redline status ${name}\`.`);
      printSummary(result, session.store, options);
    }),
  );
  addExamples(command, 'report chat-8b', 'report chat-8b --json');
}
