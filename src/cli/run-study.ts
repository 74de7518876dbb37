import { approve } from '../host/approval.js';
import { parseSpec } from '../spec/parse.js';
import { nameInUse, settingDifferences } from '../study/name-in-use.js';
import { attend, type RunOptions, traceFile } from './attend.js';
import type { Session } from './session.js';
import type { SpecFile } from './spec-file.js';

/** Starts the study or re-attaches to it, follows it, prints its result and sets the exit code. */
export function runStudy(
  { spec: written, locate }: SpecFile,
  options: RunOptions,
  chooseName?: (session: Session) => Promise<string>,
): Promise<void> {
  let spec = written;
  return attend(
    {
      kind: 'study',
      name: spec.name,
      locate,
      async prepare(session) {
        const trace = await traceFile(session, spec.trace);
        await approve(spec);
        return trace ? [trace] : [];
      },
      async input(session) {
        spec = { ...spec, name: (await chooseName?.(session)) ?? spec.name };
        return { name: spec.name, input: spec };
      },
      differences: (_, progress) =>
        Promise.resolve('spec' in progress ? settingDifferences(parseSpec(progress.spec), spec) : []),
      refusal: (differences) => nameInUse(spec.name, differences),
    },
    options,
  );
}
