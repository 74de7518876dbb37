import type { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { ActivityInterceptors } from '@temporalio/worker';
import { EngineFailure } from '../host/engine/failure.js';
import { GpusBusy } from '../host/gpu-host.js';
import type { Failure } from '../study/trial.js';
import { InputError, RedlineError } from '../support/errors.js';

export const HEARTBEAT_MS = 1000;

const progress = new WeakMap<Context, unknown>();

/** Sets what the activity's next heartbeats show, in the Temporal UI and in live progress. */
export function showProgress(context: Context, details: unknown): void {
  progress.set(context, details);
}

/** Heartbeats for every activity that should, and carries redline's own errors to the workflow by name. */
export function interceptActivity(context: Context): ActivityInterceptors {
  return {
    inbound: {
      async execute(input, next) {
        const beat = (): void => context.heartbeat(progress.get(context));
        const beating = context.info.heartbeatTimeoutMs ? setInterval(beat, HEARTBEAT_MS) : undefined;
        try {
          return await next(input);
        } catch (error) {
          // Whatever a canceled activity throws, it has ended as asked.
          if (context.cancellationSignal.aborted) await context.cancelled;
          throw asFailure(error);
        } finally {
          clearInterval(beating);
        }
      },
    },
  };
}

function asFailure(error: unknown): unknown {
  if (error instanceof EngineFailure)
    return result(error.message, error.name, error.failure, error.wasHealthy);
  if (error instanceof GpusBusy) {
    const failure: Failure = { kind: 'gpu_busy', message: error.message, log_lines: [] };
    return result(error.message, 'EngineFailure', failure, false);
  }
  if (error instanceof InputError) return result(error.message, error.name, error.problems, error.hint);
  if (error instanceof RedlineError) return result([error.message, error.hint].join('\n').trim(), error.name);
  return error;
}

/** An answer rather than a fault: trying again would give the same, and it is no cause for a warning. */
function result(message: string, type: string, ...details: unknown[]): ApplicationFailure {
  return ApplicationFailure.create({ message, type, details, nonRetryable: true, category: 'BENIGN' });
}
