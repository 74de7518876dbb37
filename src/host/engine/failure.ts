import type { Failure } from '../../study/trial.js';

/** An engine that did not start, or did not last. It is a trial's result, not a fault of redline's. */
export class EngineFailure extends Error {
  override name = 'EngineFailure';

  constructor(
    readonly failure: Failure,
    /** It had answered as healthy, so it crashed rather than failed to launch. */
    readonly wasHealthy: boolean,
  ) {
    super(failure.message);
  }
}
