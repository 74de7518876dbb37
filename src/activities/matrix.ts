import { withWinner } from '../compare/spec.js';
import { checkParts } from '../matrix/input.js';
import type { Matrix, MatrixKind, Part } from '../matrix/matrix.js';
import { parseMatrix } from '../matrix/parse.js';
import { KIND_NAMES, type MatrixResult, matrixResultOf } from '../matrix/result.js';
import { asEarlier, matrixInUse, pastTrials, stateDifferences, withReuse } from '../matrix/reuse.js';
import { isAnswered, type MatrixState, type MatrixUpdate, updated } from '../matrix/state.js';
import { nullIfUnreadable, ofKind, type Store } from '../store/store.js';
import type { Trial } from '../study/trial.js';
import { InputError } from '../support/errors.js';
import { log } from '../system/log.js';
import type { MatrixOptions } from '../workflows/matrix-messages.js';
import { storedTrialFolder } from '../workflows/names.js';

export interface MatrixActivities {
  /** The input's rows, with studies' winners filled in, and the GPU kind that a stored run has measured on. */
  planMatrix(
    kind: MatrixKind,
    input: unknown,
    workflowId: string,
  ): Promise<{ matrix: Matrix; gpu_kind: string | null }>;
  /** Stores a new run, with all that earlier runs under its name have measured for it. */
  openMatrix(state: MatrixState, options: MatrixOptions & Pick<Matrix, 'against'>): Promise<MatrixState>;
  saveMatrix(update: MatrixUpdate): Promise<void>;
  saveTrial(name: string, trial: Trial): Promise<void>;
}

/** Only the workflow that has a name writes under it, one activity at a time. */
export function matrixActivities(store: Store): MatrixActivities {
  const stored = async ({ kind, name }: Pick<Matrix, 'kind' | 'name'>): Promise<MatrixResult | null> =>
    ofKind(kind, await store.readAny(name), 'name');
  /** The runs in progress, so that a summary which is damaged or removed meanwhile is only written again. */
  const open = new Map<string, MatrixState>();

  async function write(state: MatrixState): Promise<MatrixState> {
    await store.write(matrixResultOf(state));
    if (state.status === 'running') open.set(state.name, state);
    else open.delete(state.name);
    return state;
  }

  /** The next run under a name, which keeps what the last one has and this one would drop. */
  async function following(last: MatrixResult, state: MatrixState, fresh: boolean): Promise<MatrixState> {
    const differences = stateDifferences(last, state);
    const hasAnswers = last.cells.some(isAnswered);
    if (state.kind === 'compare' && differences.length > 0 && hasAnswers && !fresh) {
      throw matrixInUse(state, differences);
    }
    const isReplaced = hasAnswers && (fresh || differences.length > 0);
    if (isReplaced) await store.archive(last);
    const earlier = isReplaced && state.kind === 'sweep' ? asEarlier(last, state) : last.earlier;
    const next = { ...state, trials: pastTrials(last), earlier };
    return fresh ? next : withReuse(next, [last, ...(await store.archived(state.name))]);
  }

  return {
    async planMatrix(kind, input, workflowId) {
      const matrix = parseMatrix(kind, input);
      if (matrix.name !== workflowId) {
        const message = `is "${matrix.name}", but the workflow id is "${workflowId}": start the ${KIND_NAMES[kind]} with --workflow-id ${matrix.name}`;
        throw new InputError([{ key: 'name', message }]);
      }
      const parts = await withWinners(store, matrix.parts);
      if (matrix.against) await store.find('sweep', matrix.against, 'against');
      return { matrix: { ...matrix, parts }, gpu_kind: (await stored(matrix))?.rows[0]?.gpu_kind ?? null };
    },

    async openMatrix(state, { fresh = false, continued, against }) {
      const last = await stored(state);
      // The same run, after continue-as-new or a repeat of this activity.
      if (last && (continued || last.started_at === state.started_at)) {
        const differences = stateDifferences(last, state);
        if (differences.length > 0) throw matrixInUse(state, differences);
        return write(last);
      }
      const next = last ? await following(last, state, fresh) : state;
      const other = against ? await store.find('sweep', against, 'against') : null;
      return write(other ? { ...next, earlier: asEarlier(other, next) } : next);
    },

    async saveMatrix(update) {
      const state = open.get(update.name) ?? (await store.readAny(update.name).catch(nullIfUnreadable));
      if (state && 'cells' in state) await write(updated(state, update));
      else
        log.error(
          { name: update.name },
          'its summary is gone from the store; the workflow alone has the result',
        );
    },

    saveTrial: (name, trial) => store.writeTrial(storedTrialFolder(name, trial.id), trial),
  };
}

/** The parts, with the stored winner of each study that one names. */
export async function withWinners(store: Store, parts: Part[]): Promise<Part[]> {
  const filled = await Promise.all(
    parts.map(async (part) =>
      part.best_of ? withWinner(part, await store.find('study', part.best_of, part.keys.best_of)) : part,
    ),
  );
  checkParts(filled);
  return filled;
}
