import type { EngineSnapshot } from '../../engines/adapter.js';
import { adapterFor } from '../../engines/index.js';
import { discoverTarget, type Target } from '../../load/target.js';
import { warmUp } from '../../load/warm-up.js';
import type { Pace } from '../../study/probe.js';
import type { Study } from '../../study/study.js';
import { messageOf } from '../../support/errors.js';
import { EngineFailure } from './failure.js';
import type { ProcessGroup } from './process-group.js';
import { awaitCompletion, awaitHealth, awaitIdle, gone, Symptom, watching } from './vitals.js';

const PROGRESS_MS = 250;
/** The first requests can compile kernels, so they get longer than later ones. */
const COLD_PATIENCE = 5;
/** The longest delay that a timer can hold. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface Ready {
  target: Target;
  pace: Pace;
  /** The metrics after the warm-up. */
  idle: EngineSnapshot | null;
}

export interface StartUp {
  study: Study;
  hangMs: number;
  signal: AbortSignal;
  onProgress(lastLogLine: string): void;
}

/** Takes started processes through health, a real completion and the warm-up. Throws EngineFailure. */
export async function startUp(group: ProcessGroup, options: StartUp): Promise<Ready> {
  const { study, signal } = options;
  const limitS = study.spec.engine.ready_timeout;
  const late = new Symptom(
    'ready_timeout',
    `the engine was not ready within engine.ready_timeout (${limitS} s)`,
  );
  const deadline = setTimeout(() => group.condemn(late), Math.min(limitS * 1000, MAX_TIMER_MS));
  let wasHealthy = false;
  const progress = setInterval(() => {
    const { lastLine, endsInFaultSince } = group.front.log;
    options.onProgress(lastLine);
    // Before its port opens, that is all there is to see of an engine that died inside a script.
    if (!wasHealthy && performance.now() - (endsInFaultSince ?? Infinity) > options.hangMs)
      group.condemn(gone());
  }, PROGRESS_MS);
  const alive = AbortSignal.any([signal, group.died]);
  const hangMs = options.hangMs * COLD_PATIENCE;
  try {
    wasHealthy = await awaitHealth(group.api, alive);
    group.forgetCauses();
    const target = await discoverTarget(group.api.url, {
      model: group.servedName,
      apiKey: group.api.apiKey,
      keepAlive: adapterFor(study.spec.engine.kind).keepAlive,
      vocabSize: study.model?.vocab_size ?? null,
    });
    await awaitCompletion(group.api, target, { hangMs, loading: !wasHealthy }, alive);
    wasHealthy = true;
    const pace = await watching(
      { api: group.api, hangMs, onSymptom: (symptom) => group.condemn(symptom) },
      () => warmUp(target, study.trace.windows[0]!, alive),
    );
    return { target, pace, idle: await awaitIdle(group.api, target, hangMs, alive) };
  } catch (error) {
    signal.throwIfAborted();
    const event = `the engine completes no request (${messageOf(error)})`;
    throw new EngineFailure(
      await group.fail(error instanceof Symptom ? error : new Symptom('no_completion', event)),
      wasHealthy,
    );
  } finally {
    clearTimeout(deadline);
    clearInterval(progress);
  }
}
