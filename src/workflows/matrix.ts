import {
  allHandlersFinished,
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { type Matrix, type MatrixKind, ofPart, type Part } from '../matrix/matrix.js';
import { newMatrixState, nextJob, type Resolved } from '../matrix/plan.js';
import type { MatrixResult } from '../matrix/result.js';
import { InputError, messageOf, type Problem } from '../support/errors.js';
import { cancelTrialUpdate, inputQuery, type MatrixOptions, matrixStatusQuery } from './matrix-messages.js';
import { MatrixRun } from './matrix-run.js';
import { resolve } from './open-study.js';
import { causeOf, store, thrown } from './proxies.js';

// Temporal ends a workflow whose history passes 51,200 events or 50 MB. No trial starts once a history is this long,
// and those in flight may add this much.
const LONG_HISTORY = { events: 20_000, bytes: 12e6 };
const IN_FLIGHT_BYTES = 32e6;
const MAX_IN_FLIGHT = 64;
const PROBE_BYTES = 2500;

/** Resolves every row, so that none is launched before all are known to be sound, then measures the open cells. */
export async function measureMatrix(
  kind: MatrixKind,
  input: unknown,
  options: MatrixOptions,
): Promise<MatrixResult> {
  const run = new MatrixRun(kind);
  let parts: Part[] = [];
  setHandler(matrixStatusQuery, () => run.progress(), { description: 'The figures so far' });
  setHandler(inputQuery, () => ({ input, specs: parts.map(({ spec }) => spec) }));
  setHandler(cancelTrialUpdate, (asked) => run.cancelTrial(asked?.trial), {
    description: 'Cancel one trial: {"trial": 3}',
  });
  try {
    run.waitFor('the worker that owns the store');
    const { matrix, gpu_kind } = await store('check the spec').planMatrix(
      kind,
      input,
      workflowInfo().workflowId,
    );
    parts = matrix.parts;
    const resolved = await resolveAll(run, parts, options.fresh ? null : gpu_kind);
    const state = newMatrixState(matrix, resolved, new Date().toISOString());
    await run.open(
      await store('look for what is measured already').openMatrix(state, {
        ...options,
        against: matrix.against,
      }),
    );

    if (!(await measure(run, matrix, resolved))) {
      await run.settle();
      await continueAsNew(input, { continued: true });
    }
    await run.close('completed', null);
    return run.result();
  } catch (error) {
    const cause = causeOf(error);
    if (CancellationScope.current().consideredCancelled) {
      await CancellationScope.nonCancellable(() => run.close('canceled', 'an operator canceled it'));
    } else if (cause instanceof ApplicationFailure) {
      await run.close('failed', messageOf(cause));
      throw cause;
    }
    throw error;
  }
}

/** Rows that name no GPU kind all get the same one. */
async function resolveAll(run: MatrixRun, parts: Part[], storedKind: string | null): Promise<Resolved[]> {
  const resolved: Resolved[] = [];
  for (const part of parts) {
    const { spec } = part;
    const kind =
      resolved[0]?.study.hardware.gpu_kind ??
      (spec.engine.kind === 'sim' || storedKind === 'sim' ? null : storedKind);
    const wanted = spec.hardware.gpu_kind ?? kind ?? undefined;
    const study = await resolve(spec, wanted, (what) => run.waitFor(what)).catch((error: unknown) => {
      throw refusalOf(part, error);
    });
    resolved.push({ ...part, study });
  }
  run.waitFor(null);
  return resolved;
}

/** A host's refusal, naming the row and the keys as the input has them. */
function refusalOf(part: Part, error: unknown): unknown {
  const [found, hint] = (thrown(error, 'InputError')?.details ?? []) as [Problem[]?, string?];
  if (!found) return error;
  const problems = ofPart(part, found);
  return ApplicationFailure.nonRetryable(new InputError(problems).message, 'InputError', problems, hint);
}

/** One trial at a time waits for GPUs, so that other studies get their turn. False if cells are left for a new history. */
async function measure(run: MatrixRun, { alone }: Matrix, parts: Resolved[]): Promise<boolean> {
  const { trials } = run;
  const most = mostInFlight(parts);
  for (;;) {
    const { revision } = run;
    const job = nextJob(parts, run.unclaimed(), alone);
    const { historyLength, historySize } = workflowInfo();
    const isLong = historyLength > LONG_HISTORY.events || historySize > LONG_HISTORY.bytes;
    if (job && !isLong && trials.allLeased && trials.count < most) run.start(job);
    else if (trials.idle) return condition(allHandlersFinished).then(() => !job);
    else await condition(() => run.revision !== revision);
  }
}

/** A trial reports its config and all its probes after each one. */
function mostInFlight(parts: Resolved[]): number {
  const bytes = parts.map(({ spec, columns }) => {
    const probes = columns.reduce((total, { load }) => total + (load ? 1 : spec.search.max_probes), 0);
    return (probes + 4) * ((probes * PROBE_BYTES) / 2 + 3 * JSON.stringify(spec.engine).length);
  });
  return Math.max(1, Math.min(MAX_IN_FLIGHT, Math.floor(IN_FLIGHT_BYTES / Math.max(...bytes))));
}
