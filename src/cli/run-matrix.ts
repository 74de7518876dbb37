import type { Command } from 'commander';
import { approve } from '../host/approval.js';
import { inInput, type Matrix, matrixDifferences } from '../matrix/matrix.js';
import { parseMatrix } from '../matrix/parse.js';
import { matrixInUse } from '../matrix/reuse.js';
import { InputError } from '../support/errors.js';
import { canonicalJson } from '../support/plain-data.js';
import { inputQuery } from '../workflows/matrix-messages.js';
import { addRunOptions, attend, type RunOptions, type TraceFile, traceFile } from './attend.js';
import type { MatrixFile } from './matrix-file.js';
import type { Session } from './session.js';

export interface MatrixCommandOptions extends RunOptions {
  dryRun?: boolean;
  emit?: boolean;
}

export function addMatrixOptions(command: Command): Command {
  return addRunOptions(command.argument('<spec>', 'a YAML or JSON spec'))
    .option('--fresh', 'measure everything, also what an earlier run under this name has')
    .option('--dry-run', 'show what would be launched and measured, and run nothing')
    .option('--emit', 'approve the spec, and print it as input for `temporal workflow start`');
}

/** Starts a comparison or a sweep, or re-attaches to it, follows it, prints its result and sets the exit code. */
export async function runMatrix(
  { input, matrix, locate }: MatrixFile,
  options: MatrixCommandOptions,
): Promise<void> {
  const { kind, name } = matrix;
  if (options.emit) {
    await approveWritten(matrix);
    return void process.stdout.write(`${JSON.stringify(input, null, 2)}\n`);
  }
  await attend(
    {
      kind,
      name,
      locate,
      async prepare(session) {
        const traces = await tracesOf(session, matrix);
        await approveWritten(matrix);
        return traces;
      },
      input: () => Promise.resolve({ name, input }),
      async differences(session) {
        const running = await session.call((client) => client.workflow.getHandle(name).query(inputQuery));
        return matrixDifferences(parseMatrix(kind, running.input), matrix);
      },
      refusal: (differences) => matrixInUse(matrix, differences),
    },
    options,
  );
}

/** A study's winner is not in the spec, so the user has not seen it. The study's own approval covers it. */
async function approveWritten({ parts }: Matrix): Promise<void> {
  for (const { spec, best_of } of parts) if (!best_of) await approve(spec);
}

async function tracesOf(session: Session, { parts }: Matrix): Promise<TraceFile[]> {
  const files: TraceFile[] = [];
  for (const { spec, keys } of new Map(
    parts.map((part) => [canonicalJson(part.spec.trace), part]),
  ).values()) {
    const file = await traceFile(session, spec.trace).catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      throw new InputError(
        error.problems.map((problem) => inInput(keys, problem)),
        error.hint,
      );
    });
    if (file) files.push(file);
  }
  return files;
}
