import {
  allHandlersFinished,
  ApplicationFailure,
  CancellationScope,
  condition,
  setCurrentDetails,
  upsertSearchAttributes,
} from '@temporalio/workflow';
import type { Spec } from '../spec/schema.js';
import type { StudyResult, StudyState } from '../study/result.js';
import { mergeTrials, resultOf } from '../study/state.js';
import type { History, Study } from '../study/study.js';
import type { Trial } from '../study/trial.js';
import type { StudyProgress } from './messages.js';
import { decide, store } from './proxies.js';
import { RunningTrials } from './running-trials.js';
import { Saver } from './saver.js';
import { studyAttributes, studyDetails } from './visibility.js';

type Ending = 'completed' | 'canceled' | 'failed';

/** A study's state while its workflow runs, kept in step with the store and the Temporal UI. */
export class StudyRun {
  spec: Spec;
  readonly trials = new RunningTrials(this);
  /** Rises with whatever may change the next decision. */
  revision = 0;
  /** What became of operators' commands in this run: `applied` if any was. */
  command: 'none' | 'refused' | 'applied' = 'none';

  private opened: StudyState | null = null;
  private closing = false;
  private waitingFor: string | null = null;
  private searchable = false;
  private clockedAt = Date.now();
  /** Only changed trials travel to the store, or a long study's history would grow with its square. */
  private readonly saver = new Saver<Trial[]>(mergeTrials, (trials) => {
    this.clock();
    return store('save the results').saveStudy({ ...this.state, trials });
  });

  /** `input` stands for the spec until it has been checked. */
  constructor(input: unknown) {
    this.spec = input as Spec;
  }

  get state(): StudyState {
    if (!this.opened) throw new Error('The study is not open yet.');
    return this.opened;
  }

  async open(state: StudyState): Promise<void> {
    this.searchable = await decide.hasSearchAttributes();
    this.clockedAt = Date.now();
    this.opened = state;
    this.show();
  }

  /** For commands, which can arrive before the study is open or as it closes. */
  async untilOpen(): Promise<void> {
    await condition(() => this.opened !== null || this.closing);
    if (this.closing)
      throw ApplicationFailure.nonRetryable('the study is stopping; try again once it has', 'StudyClosing');
  }

  progress(): StudyProgress {
    return { spec: this.spec, result: this.opened && this.result(), waiting_for: this.waitingFor };
  }

  result(): StudyResult {
    return resultOf(this.state);
  }

  history(): History {
    this.clock();
    const { study, trials, budget, elapsed_s } = this.state;
    return { study, trials, budget, elapsed_s };
  }

  studyOf(): Study {
    return this.state.study;
  }

  waitFor(what: string | null): void {
    this.waitingFor = what;
    this.describe();
  }

  /** Takes in a trial's latest state. */
  record(trial: Trial): void {
    this.state.trials = mergeTrials(this.state.trials, [trial]);
    this.describe();
    this.saver.add([trial]);
  }

  /** Wakes the search. */
  changed(): void {
    this.revision++;
    this.show();
    this.saver.add([]);
  }

  /** Adds the time since the last call to the study's own, unless it was paused. */
  clock(): void {
    const seconds = Math.floor((Date.now() - this.clockedAt) / 1000);
    this.clockedAt += seconds * 1000;
    if (!this.state.paused) this.state.elapsed_s += seconds;
  }

  /** Waits until no command is under way and the store has everything. */
  async settle(): Promise<void> {
    await condition(() => allHandlersFinished() && this.saver.idle);
  }

  /** Stops the trials in flight and stores the result. */
  close(status: Ending, reason: string): Promise<void> {
    return CancellationScope.nonCancellable(() => this.wrapUp(status, reason));
  }

  private async wrapUp(status: Ending, reason: string): Promise<void> {
    const wasClosing = this.closing;
    this.closing = true;
    if (this.opened && !wasClosing) {
      await this.trials.stopAll(status === 'completed');
      const feasible = status !== 'completed' || this.result().best !== null;
      this.state.status = feasible ? status : 'no_feasible_config';
      this.state.stop_reason = reason;
      this.state.ended_at = new Date().toISOString();
      this.waitingFor = null;
      this.show();
      this.saver.add(this.state.trials);
      await this.trials.awaitFiles();
    }
    await this.settle();
  }

  private show(): void {
    if (this.searchable) upsertSearchAttributes(studyAttributes(this.result()));
    this.describe();
  }

  private describe(): void {
    setCurrentDetails(studyDetails(this.opened && this.result(), this.waitingFor));
  }
}
