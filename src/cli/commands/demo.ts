import type { Command } from 'commander';
import { packageFile } from '../../system/paths.js';
import { addRunOptions, type RunOptions } from '../attend.js';
import { latestRun } from '../observe.js';
import { addExamples } from '../options.js';
import { runStudy } from '../run-study.js';
import type { Session } from '../session.js';
import { loadSpec } from '../spec-file.js';

export function define(command: Command): void {
  addRunOptions(command).action(async (options: RunOptions) => {
    const file = await loadSpec(packageFile('examples/demo.yaml'), { set: options.set });
    await runStudy(file, { ...options, fresh: true }, (session) => nextName(session, file.spec.name));
  });
  addExamples(command, 'demo');
}

/** The first of `demo`, `demo-2`, ... that is unused, or that was interrupted and so resumes with the stack. */
async function nextName(session: Session, base: string): Promise<string> {
  for (let number = 1; ; number++) {
    const name = number === 1 ? base : `${base}-${number}`;
    const run = await latestRun(session, name);
    if (run ? run.open && run.kind === 'study' : !(await session.store.readAny(name))) return name;
  }
}
