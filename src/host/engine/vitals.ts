import { setTimeout as sleep } from 'node:timers/promises';
import type { EngineSnapshot } from '../../engines/adapter.js';
import type { Target } from '../../load/target.js';
import type { FailureKind } from '../../study/trial.js';
import { describeReply, type EngineApi } from './engine-api.js';
import { combined } from './load-meter.js';

// Checks of an engine from outside. Each rejects with a Symptom when the engine is unwell.

const POLL_MS = 50;
const SLOW_POLL_MS = 500;
/** How long errors may last before they are the engine's answer. */
const ERROR_PATIENCE_MS = 2000;
/** Gauges that stay still for this long, on an engine that completes requests, are out of date. */
const STALE_GAUGES_MS = 5000;
/** After this long without a change, a request tells more than the gauges do. */
const QUICK_LOOK_MS = 500;
/** How many times as long as a hang an engine may go on with requests that were closed. */
const DRAIN_PATIENCE = 10;

/** What was seen of a failure. The engine's exit or its log may name it better. */
export class Symptom extends Error {
  constructor(
    readonly kind: FailureKind,
    readonly event: string,
    /** The process that showed it, if that is known. */
    readonly at?: EngineApi,
  ) {
    super(event);
  }
}

export const gone = (at?: EngineApi): Symptom =>
  new Symptom('exited', 'the engine is gone, though its command still runs', at);
const seconds = (ms: number): string => `${Math.round(ms / 1000)} s`;

/** Waits until the server is up. True if it says that it is healthy; false if it has no health check. */
export async function awaitHealth(api: EngineApi, signal: AbortSignal): Promise<boolean> {
  const start = performance.now();
  let answered = false;
  for (;;) {
    const { status } = await api.get('/health', signal);
    if (typeof status === 'number' && (status < 500 || status === 501)) return status < 300;
    if (status === 'refused' && answered) throw gone(api);
    answered ||= typeof status === 'number';
    await sleep(performance.now() - start < 5000 ? POLL_MS : SLOW_POLL_MS, undefined, { signal });
  }
}

/** Waits until a router's page shows that it knows its workers. A build without that page is taken at its health. */
export async function awaitPage(
  api: EngineApi,
  path: string,
  passes: (page: unknown) => boolean,
  signal: AbortSignal,
): Promise<void> {
  for (;;) {
    const { status, json } = await api.getJson(path, signal);
    if (status === 404 || passes(json)) return;
    if (status === 'refused') throw gone(api);
    await sleep(POLL_MS * 4, undefined, { signal });
  }
}

/** Waits for one real completion. While `loading`, 503 means not yet. */
export async function awaitCompletion(
  api: EngineApi,
  target: Target,
  { hangMs, loading = false }: { hangMs: number; loading?: boolean },
  signal: AbortSignal,
): Promise<void> {
  let failingSince: number | undefined;
  for (;;) {
    const reply = await api.complete(target, hangMs, signal);
    if (reply.status === 200) return;
    if (reply.status === 'refused') throw gone(api);
    if (reply.status === 'timeout') {
      throw new Symptom('hang', `the engine did not complete a one-token request in ${seconds(hangMs)}`);
    }
    if (!(loading && reply.status === 503)) failingSince ??= performance.now();
    if (failingSince !== undefined && performance.now() - failingSince > ERROR_PATIENCE_MS) {
      throw new Symptom('no_completion', `the engine fails a one-token request (${describeReply(reply)})`);
    }
    await sleep(POLL_MS * 4, undefined, { signal });
  }
}

/**
 * Waits until the engine has dropped or finished every request and completes a new one, and gives its metrics then.
 * An engine that works off closed requests is waited for; one that stands still hangs.
 */
export async function awaitIdle(
  api: EngineApi,
  target: Target,
  hangMs: number,
  signal: AbortSignal,
): Promise<EngineSnapshot | null> {
  const drained = await awaitDrained(api, hangMs, QUICK_LOOK_MS, signal);
  // This also refreshes gauges, which some engines update only when they take a step.
  await awaitCompletion(api, target, { hangMs }, signal);
  return drained && awaitDrained(api, hangMs, STALE_GAUGES_MS, signal);
}

/** The first reading that shows no request, or that has not changed for `stillMs`. Null with no metrics. */
async function awaitDrained(
  api: EngineApi,
  hangMs: number,
  stillMs: number,
  signal: AbortSignal,
): Promise<EngineSnapshot | null> {
  const [start, limitMs] = [performance.now(), hangMs * DRAIN_PATIENCE];
  const stillness = new Stillness();
  for (;;) {
    const snapshot = combined(await readWorkers(api, signal));
    if (!snapshot || !isBusy(snapshot) || stillness.after(JSON.stringify(snapshot)) > stillMs)
      return snapshot;
    if (performance.now() - start > limitMs) {
      throw new Symptom(
        'hang',
        `the engine still has requests ${seconds(limitMs)} after the last was closed`,
      );
    }
    await sleep(POLL_MS, undefined, { signal });
  }
}

export interface Watch {
  api: EngineApi;
  hangMs: number;
  onSnapshot?(snapshot: EngineSnapshot): void;
  onSymptom(symptom: Symptom): void;
}

/** Reads the engine's metrics for as long as `load` runs, and tells if the engine is gone or stands still. */
export async function watching<T>(watch: Watch, load: () => Promise<T>): Promise<T> {
  const over = new AbortController();
  const watched = watchLoad(watch, over.signal).catch((error: unknown) => {
    if (error instanceof Symptom) watch.onSymptom(error);
  });
  try {
    return await load();
  } finally {
    over.abort();
    await watched;
  }
}

async function watchLoad(watch: Watch, signal: AbortSignal): Promise<never> {
  const { api, hangMs } = watch;
  const [whole, each] = [new Stillness(), api.workers.map(() => new Stillness())];
  for (;;) {
    await sleep(SLOW_POLL_MS, undefined, { signal });
    const snapshots = await readWorkers(api, signal);
    const snapshot = combined(snapshots);
    if (snapshot) watch.onSnapshot?.(snapshot);
    // Only an engine that has requests and counts its steps can be seen to stand still. Requests that one worker
    // has not started may be waiting for another worker.
    const stuck = snapshots.map((own, at) => each[at]!.exceeds(own?.running ? own.workTotal : null, hangMs));
    const allStuck = whole.exceeds(snapshot && isBusy(snapshot) ? snapshot.workTotal : null, hangMs);
    if (allStuck || stuck.includes(true)) {
      const at = stuck.includes(true)
        ? stuck.indexOf(true)
        : snapshots.findIndex((own) => own && isBusy(own));
      throw new Symptom(
        'hang',
        `the engine has requests but made no token for ${seconds(hangMs)}`,
        api.workers[at],
      );
    }
  }
}

function readWorkers(api: EngineApi, signal: AbortSignal): Promise<(EngineSnapshot | null)[]> {
  return Promise.all(
    api.workers.map(async (worker) => {
      const { status, snapshot } = await worker.metrics(signal);
      if (status === 'refused') throw gone(worker);
      return snapshot;
    }),
  );
}

function isBusy({ running, waiting }: EngineSnapshot): boolean {
  return (running ?? 0) + (waiting ?? 0) > 0;
}

/** For how long a value has not changed. */
class Stillness {
  private value: unknown;
  private since = 0;

  after(value: unknown): number {
    if (value !== this.value) [this.value, this.since] = [value, performance.now()];
    return performance.now() - this.since;
  }

  exceeds(work: number | null, limitMs: number): boolean {
    return this.after(work) > limitMs && work !== null;
  }
}
