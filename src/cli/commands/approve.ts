import { once } from 'node:events';
import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { baselineOf } from '../../engines/config.js';
import { approve, isApproved } from '../../host/approval.js';
import { renderApproval } from '../../report/approval.js';
import type { Config } from '../../study/config.js';
import { RedlineError } from '../../support/errors.js';
import { inputQuery } from '../../workflows/matrix-messages.js';
import { printResult } from '../command.js';
import { findAny, type FoundStudy } from '../observe.js';
import { operate } from '../operate.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';
import { say } from '../say.js';
import { Session } from '../session.js';

type Options = StoreOptions & { yes?: boolean };

export function define(command: Command): void {
  addStudyArgument(command)
    .option('--yes', 'do not ask on a terminal')
    .action(async (name: string, options: Options) => {
      const found = await Session.with(options.store, (session) => findAny(session, name));
      if ('kind' in found) return approveMatrix(name, options);
      await operate(name, options, async (_, study) => {
        const { spec } = study;
        const configs = await unapprovedConfigs(study);
        const shown = renderApproval(spec, [baselineOf(spec), ...configs]);
        if (process.stdin.isTTY && !options.yes) await confirm(shown);
        await approve(spec);
        for (const config of configs) await approve(spec, config);
        return `Approved for this account:\n${shown}`;
      });
    });
  addExamples(command, 'approve chat-8b');
}

/** Every config of a comparison or a sweep at once. */
async function approveMatrix(name: string, options: Options): Promise<void> {
  const { specs } = await Session.with(options.store, async (session) => {
    await session.hold();
    return session.call((client) => client.workflow.getHandle(name).query(inputQuery));
  });
  if (specs.length === 0)
    throw new RedlineError(`${name} has not read its spec yet`, 'Try again in a moment.');
  const shown = [...new Set(specs.map((spec) => renderApproval(spec, [baselineOf(spec)])))].join('\n');
  if (process.stdin.isTTY && !options.yes) await confirm(shown);
  for (const spec of specs) await approve(spec);
  const message = `Approved for this account:\n${shown}`;
  printResult(options, { study: name, message }, () => message);
}

/** The configs of running and queued trials that this account has not approved. */
async function unapprovedConfigs({ spec, result }: FoundStudy): Promise<Config[]> {
  const pending = [
    ...(result?.trials.filter(({ outcome }) => outcome === null) ?? []),
    ...(result?.queued ?? []),
  ];
  const approved = await Promise.all(pending.map(({ config }) => isApproved(spec, config)));
  return pending.filter((_, index) => !approved[index]).map(({ config }) => config);
}

async function confirm(shown: string): Promise<void> {
  say(shown);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D close the prompt without an answer.
  const closed = once(terminal, 'close').then(() => '');
  const asked = terminal.question('Let this run under your account? [y/N] ').catch(() => '');
  const answer = await Promise.race([asked, closed]);
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new RedlineError('nothing was approved');
}
