import {
  allHandlersFinished,
  ApplicationFailure,
  condition,
  setCurrentDetails,
  upsertSearchAttributes,
} from '@temporalio/workflow';
import { answersOf } from '../matrix/cells.js';
import type { MatrixKind } from '../matrix/matrix.js';
import type { Job } from '../matrix/plan.js';
import { type MatrixResult, matrixResultOf } from '../matrix/result.js';
import { type Cell, type Launched, type MatrixState, type MatrixUpdate, updated } from '../matrix/state.js';
import type { Study } from '../study/study.js';
import { newTrial, type Trial } from '../study/trial.js';
import type { MatrixProgress } from './matrix-messages.js';
import { decide, store } from './proxies.js';
import { RunningTrials } from './running-trials.js';
import { Saver } from './saver.js';
import { matrixAttributes, matrixDetails } from './visibility.js';

/** The rest of a failure is in the trial's own record. */
const MAX_FAILURE_CHARACTERS = 300;
const MAX_LOG_LINES = 3;

/** A comparison's or a sweep's state while its workflow runs, kept in step with the store and the Temporal UI. */
export class MatrixRun {
  readonly trials = new RunningTrials(this);
  /** Rises with whatever may let another trial start. */
  revision = 0;

  private state: MatrixState | null = null;
  private waitingFor: string | null = null;
  private searchable = false;
  private readonly jobs = new Map<number, Job>();
  private readonly updates = new Saver<MatrixUpdate>(updated, (update) =>
    store('save the results').saveMatrix(update),
  );
  private readonly records = new Saver<Trial[]>(
    (older, newer) => [...older, ...newer],
    async (ended) => {
      for (const trial of ended) await store(`save trial ${trial.id}`).saveTrial(this.opened.name, trial);
    },
  );

  constructor(private readonly kind: MatrixKind) {}

  private get opened(): MatrixState {
    if (!this.state) throw new Error('The matrix is not open yet.');
    return this.state;
  }

  async open(state: MatrixState): Promise<void> {
    this.state = state;
    this.searchable = await decide.hasSearchAttributes();
    this.show();
  }

  progress(): MatrixProgress {
    return { kind: this.kind, result: this.state && this.result(), waiting_for: this.waitingFor };
  }

  result(): MatrixResult {
    return matrixResultOf(this.opened);
  }

  waitFor(what: string | null): void {
    this.waitingFor = what;
    setCurrentDetails(matrixDetails(this.state, what));
  }

  /** The pending cells that no trial in flight is measuring. */
  unclaimed(): Cell[] {
    return this.opened.cells.filter(({ state, trial }) => state === 'pending' && trial === null);
  }

  start(job: Job): void {
    const trial = newTrial((this.opened.trials.at(-1)?.id ?? 0) + 1, job.plan, new Date());
    this.jobs.set(trial.id, job);
    this.trials.start(trial);
  }

  studyOf({ id }: Trial): Study {
    return this.jobs.get(id)!.study;
  }

  /** Takes in a trial's latest state. */
  record(trial: Trial): void {
    const { row, columns, study } = this.jobs.get(trial.id)!;
    const hasEnded = trial.outcome !== null;
    const cells = answersOf(study, trial).flatMap((answer, index): Cell[] => {
      const cell = this.opened.cells.find((one) => one.row === row && one.column === columns[index])!;
      const claim = hasEnded && answer.state === 'pending' ? null : trial.id;
      return cell.state === answer.state && cell.trial === claim
        ? []
        : [{ ...cell, ...answer, trial: claim }];
    });
    this.change({ cells, trials: [launched(row, trial)] });
    if (hasEnded) this.records.add([trial]);
  }

  changed(): void {
    this.revision++;
  }

  async cancelTrial(id: number | undefined): Promise<string> {
    if (id !== undefined && (await this.trials.cancel(id)))
      return `Trial ${id} is canceled and its GPUs are free.`;
    const message = id === undefined ? 'name a trial: {"trial": 3}' : `trial ${id} is not running`;
    throw ApplicationFailure.nonRetryable(message, 'InputError');
  }

  /** Waits until no command is under way and the store has everything. */
  async settle(): Promise<void> {
    await condition(() => allHandlersFinished() && this.updates.idle && this.records.idle);
  }

  /** Stops the trials in flight and stores the result. */
  async close(status: 'completed' | 'canceled' | 'failed', stop_reason: string | null): Promise<void> {
    if (this.state?.status === 'running') {
      await this.trials.stopAll(false);
      this.change({ status, stop_reason, ended_at: new Date().toISOString() });
      this.show();
      await this.trials.awaitFiles();
    }
    await this.settle();
  }

  private change(changes: Partial<MatrixUpdate>): void {
    const { name, status, stop_reason, ended_at } = this.opened;
    const update = { name, status, stop_reason, ended_at, cells: [], trials: [], ...changes };
    this.state = updated(this.opened, update);
    this.updates.add(update);
    this.waitFor(null);
  }

  private show(): void {
    if (this.searchable) upsertSearchAttributes(matrixAttributes(this.opened));
  }
}

function launched(row: string, trial: Trial): Launched {
  const { id, gpus, outcome, phase, hosts, gpu_seconds, started_at, ended_at } = trial;
  const short = (text: string): string => text.slice(0, MAX_FAILURE_CHARACTERS);
  const failure = trial.failure && {
    ...trial.failure,
    message: short(trial.failure.message),
    log_lines: trial.failure.log_lines.slice(-MAX_LOG_LINES).map(short),
  };
  return { id, row, gpus, outcome, phase, failure, hosts, gpu_seconds, started_at, ended_at };
}
