import {
  CancellationScope,
  ChildWorkflowFailure,
  condition,
  executeChild,
  isCancellation,
  setHandler,
  sleep,
  TerminatedFailure,
} from '@temporalio/workflow';
import { asText } from '../report/markdown.js';
import type { Study } from '../study/study.js';
import type { FailureKind, Trial } from '../study/trial.js';
import { messageOf } from '../support/errors.js';
import type { collectTrialFiles } from './files.js';
import { trialProgressSignal } from './messages.js';
import { trialWorkflowId } from './names.js';
import { decide } from './proxies.js';
import type { trial as trialWorkflow } from './trial.js';

/** Files on a host that is down follow whenever it returns; a study does not wait for that. */
const FILES_WAIT = '15s';

/** The workflow that the trials belong to. */
export interface TrialOwner {
  studyOf(trial: Trial): Study;
  record(trial: Trial): void;
  changed(): void;
}

interface Flight {
  trial: Trial;
  scope: CancellationScope;
  leased: boolean;
  sequence: number;
}

/** The child workflows of the trials in flight. */
export class RunningTrials {
  private readonly flights = new Map<number, Flight>();
  private collecting = 0;
  private stopping: { keepScores: boolean } | null = null;
  private readonly root = CancellationScope.current();

  constructor(private readonly owner: TrialOwner) {
    setHandler(trialProgressSignal, ({ trial, leased, sequence }) => {
      const flight = this.flights.get(trial.id);
      if (!flight || sequence <= flight.sequence) return;
      const newlyLeased = leased && !flight.leased;
      Object.assign(flight, { trial, leased, sequence });
      owner.record(trial);
      if (newlyLeased) owner.changed();
    });
  }

  get count(): number {
    return this.flights.size;
  }

  get idle(): boolean {
    return this.count === 0;
  }

  get allLeased(): boolean {
    return [...this.flights.values()].every(({ leased }) => leased);
  }

  start(trial: Trial): void {
    const flight = { trial, scope: new CancellationScope(), leased: false, sequence: 0 };
    this.flights.set(trial.id, flight);
    this.owner.record(trial);
    void CancellationScope.nonCancellable(async () => {
      const ended = await flight.scope
        .run(() => this.execute(trial))
        .catch((error) => this.cutShort(flight, error));
      this.flights.delete(trial.id);
      this.owner.record({ ...ended, phase: null, ended_at: new Date().toISOString() });
      this.owner.changed();
      await this.collectFiles(ended);
    });
  }

  /** Returns once its GPUs are free. False if it is not in flight. */
  async cancel(id: number): Promise<boolean> {
    const flight = this.flights.get(id);
    flight?.scope.cancel();
    await condition(() => !this.flights.has(id));
    return flight !== undefined;
  }

  /** With `keepScores`, a trial that has a passing probe already counts as measured. */
  async stopAll(keepScores: boolean): Promise<void> {
    this.stopping = { keepScores };
    await Promise.all([...this.flights.keys()].map((id) => this.cancel(id)));
  }

  async awaitFiles(): Promise<void> {
    await condition(() => this.collecting === 0, FILES_WAIT);
  }

  private async execute(trial: Trial): Promise<Trial> {
    const study = this.owner.studyOf(trial);
    for (;;) {
      try {
        return await executeChild<typeof trialWorkflow>('trial', {
          args: [study, trial],
          workflowId: trialWorkflowId(study.spec.name, trial.id),
          parentClosePolicy: 'REQUEST_CANCEL',
          staticSummary: asText(`trial ${trial.id}: ${trial.reason}`).slice(0, 150),
        });
      } catch (error) {
        // The trial of a terminated run may still be stopping under this id.
        if ((error as Error).name !== 'WorkflowExecutionAlreadyStartedError') throw error;
        await sleep('1s');
      }
    }
  }

  private async cutShort({ trial }: Flight, error: unknown): Promise<Trial> {
    const study = this.owner.studyOf(trial);
    // Half a confirmation must not replace a whole score.
    if (this.stopping?.keepScores && trial.purpose !== 'confirmation') {
      const conclusion = await decide.concludeTrial(study, trial);
      if (conclusion.score) return { ...trial, ...conclusion, cut_short: true };
    }
    const cause = error instanceof ChildWorkflowFailure ? error.cause : error;
    const [kind, message]: [FailureKind, string] =
      this.stopping || this.root.consideredCancelled
        ? ['study_stopped', 'the study stopped']
        : isCancellation(error) || cause instanceof TerminatedFailure
          ? ['operator_canceled', 'an operator canceled it']
          : ['measurement_broke', messageOf(cause)];
    const failed: Trial = { ...trial, failure: { kind, message, log_lines: [] } };
    if (kind === 'study_stopped') failed.cut_short = true;
    return { ...failed, ...(await decide.concludeTrial(study, failed)) };
  }

  private async collectFiles(trial: Trial): Promise<void> {
    const { id, started_at, hosts } = trial;
    if (hosts.length === 0) return;
    const { name } = this.owner.studyOf(trial).spec;
    this.collecting++;
    await executeChild<typeof collectTrialFiles>('collectTrialFiles', {
      args: [name, { id, started_at, hosts }],
      workflowId: `${trialWorkflowId(name, id)}/files`,
      parentClosePolicy: 'ABANDON',
      staticSummary: `copy the files of trial ${id} to the store`,
    }).catch(() => undefined); // They stay on the host, where `redline logs` finds them.
    this.collecting--;
  }
}
