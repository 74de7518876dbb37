import type { EngineSnapshot } from '../../engines/adapter.js';
import { adapterFor } from '../../engines/index.js';
import { discoverTarget, type Target } from '../../load/target.js';
import { warmUp } from '../../load/warm-up.js';
import type { Pace } from '../../study/probe.js';
import type { Study } from '../../study/study.js';
import { messageOf } from '../../support/errors.js';
import type { EngineProcess } from './engine-process.js';
import { EngineFailure } from './failure.js';
import type { ProcessGroup } from './process-group.js';
import { awaitCompletion, awaitHealth, awaitIdle, awaitPage, gone, Symptom, watching } from './vitals.js';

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

/** Starts the processes, and takes them through health, a real completion and the warm-up. Throws EngineFailure. */
export async function startUp(group: ProcessGroup, options: StartUp): Promise<Ready> {
  const { study, signal } = options;
  const { keepAlive, requestFields, workersRegister = false } = adapterFor(study.spec.engine.kind);
  const limitS = study.spec.engine.ready_timeout;
  const late = `the engine was not ready within engine.ready_timeout (${limitS} s)`;
  const giveUp = (): void => group.condemn(new Symptom('ready_timeout', late, loading()[0]?.api));
  const deadline = setTimeout(giveUp, Math.min(limitS * 1000, MAX_TIMER_MS));
  let wasHealthy = false;
  const healthy = new Set<EngineProcess>();
  const loading = (): EngineProcess[] =>
    wasHealthy ? [] : group.processes.filter((one) => !healthy.has(one) && !one.plan.follower);
  const progress = setInterval(() => {
    options.onProgress(group.lastLine);
    // Before its port opens, that is all there is to see of an engine that died inside a script.
    for (const { api, log } of loading()) {
      if (performance.now() - (log.endsInFaultSince ?? Infinity) > options.hangMs) group.condemn(gone(api));
    }
  }, PROGRESS_MS);
  const alive = AbortSignal.any([signal, group.died]);
  const hangMs = options.hangMs * COLD_PATIENCE;
  try {
    // All workers at once, and then the router, as some routers give up on a worker that is still loading.
    const routers = group.processes.filter(({ plan }) => plan.role === 'router');
    const others = group.processes.filter((process) => !routers.includes(process));
    await startAll(others, alive);
    if (!workersRegister) await awaitAll(group.workers, healthy, alive);
    await startAll(routers, alive);
    await awaitAll(routers, healthy, alive);
    wasHealthy = healthy.has(group.front);
    group.forgetCauses();
    const target = await discoverTarget(group.api.url, {
      model: group.servedName,
      apiKey: group.api.apiKey,
      keepAlive,
      extraFields: requestFields,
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
    if (error instanceof EngineFailure) throw error;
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

async function startAll(processes: EngineProcess[], signal: AbortSignal): Promise<void> {
  for (const process of processes) {
    signal.throwIfAborted();
    await process.start();
  }
}

/** Waits until each is up. Those that have a health check join `healthy`. */
async function awaitAll(
  processes: EngineProcess[],
  healthy: Set<EngineProcess>,
  signal: AbortSignal,
): Promise<void> {
  const waits = processes.map(async (process) => {
    const saysSo = await awaitHealth(process.api, signal);
    for (const [path, passes] of Object.entries(process.plan.readyWhen ?? {})) {
      await awaitPage(process.api, path, passes, signal);
    }
    if (saysSo) healthy.add(process);
  });
  await Promise.all(waits);
}
