import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import type { Spec } from '../spec/schema.js';
import { nullIfUnreadable, type Store } from '../store/store.js';
import { fingerprintOf } from '../study/fingerprint.js';
import { fingerprintDifferences, nameInUse, settingDifferences } from '../study/name-in-use.js';
import type { StudyResult, StudyState } from '../study/result.js';
import { earlierBaselines, imported, nearMissNote, seedTrials } from '../study/reuse.js';
import { mergeTrials, newState, resultOf, stateOf } from '../study/state.js';
import type { Study } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import { inside, readChunk, writeChunk, type Chunk } from '../system/chunks.js';
import { drawLastReport } from './last-report.js';
import { type MatrixActivities, matrixActivities } from './matrix.js';

export interface StoreActivities extends MatrixActivities {
  /** The stored study that a run of this spec goes on with. Refuses a spec that differs from it. */
  loadStudy(spec: Spec): Promise<StudyState | null>;
  /** Stores a new study, or gives the stored one if nothing under it has changed. */
  openStudy(study: Study, now: string, fresh: boolean): Promise<StudyState>;
  /** `update.trials` holds only the trials that changed. */
  saveStudy(update: StudyState): Promise<void>;
  /** An earlier measurement of this baseline; or the study that is making one; or the trial, now claimed. */
  claimBaseline(
    study: Study,
    trial: Trial,
  ): Promise<{ trial: Trial; note: string | null } | { measuring_in: string }>;
  importTrials(study: Study, from: string): Promise<{ trials: Trial[]; note: string }>;
  readChunk(path: string, offset: number): Promise<Chunk | null>;
  writeChunk(path: string, chunk: Chunk): Promise<void>;
}

export function storeActivities(store: Store, client: Client): StoreActivities {
  // The store has one owner, so taking turns here is all the locking that it needs.
  let lastTurn: Promise<unknown> = Promise.resolve();
  function inTurn<T>(work: () => Promise<T>): Promise<T> {
    const turn = lastTurn.then(work);
    lastTurn = turn.catch(() => undefined);
    return turn;
  }

  /** A study that has measured nothing is simply replaced by one that differs. */
  async function unlessChanged(
    name: string,
    changes: (stored: StudyResult) => string[],
  ): Promise<StudyState | null> {
    const stored = await store.read(name);
    if (!stored) return null;
    const differences = changes(stored);
    if (differences.length === 0) return stateOf(stored);
    if (stored.trials.every(({ probes, origin }) => probes.length === 0 || origin)) return null;
    throw nameInUse(name, differences);
  }

  async function merge(update: StudyState): Promise<void> {
    const stored = await store.read(update.study.spec.name).catch(nullIfUnreadable);
    await store.write(resultOf({ ...update, trials: mergeTrials(stored?.trials ?? [], update.trials) }));
  }

  async function importTrials(
    study: Study,
    from: string,
    fresh = false,
  ): Promise<{ trials: Trial[]; note: string }> {
    return seedTrials(await store.find('study', from, 'seed_from'), study, fresh);
  }

  async function isRunning(name: string): Promise<boolean> {
    try {
      return (await client.workflow.getHandle(name).describe()).status.name === 'RUNNING';
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return false;
      throw error;
    }
  }

  const matrix = matrixActivities(store);
  return {
    ...matrix,

    async saveMatrix(update) {
      await matrix.saveMatrix(update);
      if (update.status !== 'running') await drawLastReport(store, client, update.name);
    },

    loadStudy: (spec) => unlessChanged(spec.name, (stored) => settingDifferences(stored.study.spec, spec)),

    openStudy: (study, now, fresh) =>
      inTurn(async () => {
        const { name, seed_from } = study.spec;
        const stored = await unlessChanged(name, (earlier) => changesUnder(earlier.study, study));
        if (stored) return withFilesOf(study.spec, stored);
        const state = newState(study, now);
        if (seed_from) {
          const { trials, note } = await importTrials(study, seed_from, fresh);
          Object.assign(state, { trials, notes: [note] });
        }
        await store.write(resultOf(state));
        return state;
      }),

    async saveStudy(update) {
      await inTurn(() => merge(update));
      if (update.status !== 'running') await drawLastReport(store, client, update.study.spec.name);
    },

    claimBaseline: (study, trial) =>
      inTurn(async () => {
        const results: StudyResult[] = [];
        for (const name of await store.names()) {
          const result = await store.read(name).catch(nullIfUnreadable);
          if (result) results.push(result);
        }
        const earlier = earlierBaselines(results, study, trial);
        const same = earlier.filter(({ differs }) => differs.length === 0);
        const measured = same.find((found) => found.trial.outcome !== null);
        if (measured)
          return { trial: { ...imported(measured.trial, measured.source, study), id: trial.id }, note: null };
        for (const { source } of same) if (await isRunning(source.name)) return { measuring_in: source.name };

        const own = results.find(({ name }) => name === study.spec.name);
        if (own) await merge({ ...own, trials: [trial] });
        return { trial, note: nearMissNote(earlier) };
      }),

    importTrials,
    readChunk: (path, offset) => readChunk(inside(store.dir, path), offset),
    async writeChunk(path, chunk) {
      await writeChunk(inside(store.dir, path), chunk);
      if (!chunk.more) store.reports.changed(path.split('/')[0]!);
    },
  };
}

/** The spec, or what it points to: the trace's content, the model, the engine's build. */
function changesUnder(earlier: Study, study: Study): string[] {
  const inSpec = settingDifferences(earlier.spec, study.spec);
  if (inSpec.length > 0) return inSpec;
  return fingerprintDifferences(
    fingerprintOf(earlier, earlier.baseline),
    fingerprintOf(study, earlier.baseline),
  );
}

/** The same files may have moved, as when a checkout does. */
function withFilesOf({ model, trace }: Spec, state: StudyState): StudyState {
  return { ...state, study: { ...state.study, spec: { ...state.study.spec, model, trace } } };
}
