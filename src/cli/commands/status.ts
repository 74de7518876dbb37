import type { Command } from 'commander';
import { type AnySnapshot, narrate } from '../../report/matrix-progress.js';
import { printResult } from '../command.js';
import { findAny, snapshotOf } from '../observe.js';
import { addExamples, addStudyArgument, type StoreOptions } from '../options.js';
import { Session } from '../session.js';

export function define(command: Command): void {
  addStudyArgument(command).action((name: string, options: StoreOptions) =>
    Session.with(options.store, async (session) => {
      const study = await findAny(session, name);
      const { result, waiting_for } = study;
      const snapshot: AnySnapshot = study.open
        ? await snapshotOf(session, name, study)
        : { name, result, waitingFor: waiting_for, live: {} };
      const unresolved = { name, status: 'running', best: null, baseline: null, trials: [], gpu_seconds: 0 };
      const facts = { ...(result ?? unresolved), waiting_for, live: snapshot.live };
      printResult(options, facts, () => narrate(snapshot).lines().join('\n'));
    }),
  );
  addExamples(command, 'status chat-8b');
}
