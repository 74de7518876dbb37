import {
  CancellationScope,
  getExternalWorkflowHandle,
  setCurrentDetails,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import { isEvaluation } from '../quality/evaluation-trial.js';
import type { Grant } from '../study/fleet.js';
import type { Observation, ProbePlan } from '../study/probe.js';
import type { Study } from '../study/study.js';
import { isPassingFault, type Failure, type Trial } from '../study/trial.js';
import { messageOf } from '../support/errors.js';
import { approvalWait, awaitApproval } from './approval.js';
import { launch } from './launch.js';
import { withLease } from './lease.js';
import { trialProgressSignal } from './messages.js';
import { hostTrialFolder } from './names.js';
import { causeOf, decide, onHost, rethrowIfCanceled, thrown } from './proxies.js';

const MAX_LAUNCH_RETRIES = 3;
/** Lost hosts in a row with no probe finished between them. By then the trial itself is the likely cause. */
const MAX_INTERRUPTIONS = 10;

/** Launches one config and measures it. After an interruption it launches again and goes on from the next probe. */
export async function trial(study: Study, record: Trial): Promise<Trial> {
  const run = new TrialRun(study, record);
  try {
    while (await run.attempt());
    return Object.assign(record, await decide.concludeTrial(study, record));
  } catch (error) {
    // A canceled workflow has no result, so the parent needs its last state by signal.
    await CancellationScope.nonCancellable(() => run.report('stopping'));
    throw error;
  }
}

class TrialRun {
  private launchRetries = 0;
  private interruptions = 0;
  private reports = 0;
  private leased = false;
  /** What is known to have been spent under the current lease, should its host be lost. */
  private workedSeconds = 0;
  /** A finished probe whose host was lost before judging it. */
  private unjudged: Observation | null = null;
  /** A probe that was under way when its host was lost. */
  private interrupted: { host: string; plan: ProbePlan; number: number } | null = null;

  constructor(
    private readonly study: Study,
    private readonly trial: Trial,
  ) {}

  /** One lease and one launch. True if another attempt is needed. */
  async attempt(): Promise<boolean> {
    const { study, trial } = this;
    await this.recall();
    const { needs, probe } = await decide.planTrial(study, trial);
    if (!probe && !this.unjudged && this.evaluationsLeft().length === 0) return false;
    const wanted = `${trial.gpus} x ${study.hardware.gpu_kind}`;
    try {
      await withLease(
        {
          needs,
          alone: trial.alone,
          gpuKind: study.hardware.gpu_kind,
          folder: hostTrialFolder(study.spec.name, trial),
          onWaiting: (reason) => void this.report(`waiting for ${wanted}: ${reason}`),
          onEnded: (heldSeconds) => {
            trial.gpu_seconds += Math.round((heldSeconds ?? this.workedSeconds) * trial.gpus);
            [this.leased, this.workedSeconds] = [false, 0];
          },
        },
        (grants) => this.measure(grants),
      );
      return false;
    } catch (error) {
      rethrowIfCanceled(error);
      return this.recover(error);
    }
  }

  private async measure(grants: Grant[]): Promise<void> {
    const { study, trial } = this;
    const { id: lease, host } = grants[0]!;
    const hosts = grants.map((grant) => grant.host);
    this.leased = true;
    // The last one has the whole log and the probes' rows.
    trial.hosts = [...trial.hosts.filter((earlier) => !hosts.includes(earlier)), ...hosts.slice(1), host];
    void this.report(`launching on ${hosts.join(', ')}`);
    await this.judge(host);
    let { probe: next } = await decide.planTrial(study, trial);
    if (!next && this.evaluationsLeft().length === 0) return;

    trial.launch = await launch(grants, study, trial.config);
    this.workedSeconds += trial.launch.ready_s;
    this.launchRetries = 0;

    while (next) {
      const number = trial.probes.length + 1;
      const label = `probe ${number}: ${next.load}`;
      void this.report(label);
      this.interrupted = { host, plan: next.plan, number };
      const { observation, failure } = await onHost(host, label).probe(lease, next.plan, number);
      this.interrupted = null;
      [this.unjudged, trial.failure, this.interruptions] = [observation, failure, 0];
      this.workedSeconds += observation.elapsed_s;
      await this.judge(host);
      next = (await decide.planTrial(study, trial)).probe;
    }
    for (const name of this.evaluationsLeft()) {
      void this.report(`evaluation ${name}`);
      const score = await onHost(host, `evaluation ${name}`).evaluateQuality(lease, study, name);
      [trial.quality, this.interruptions] = [{ ...trial.quality, [name]: score }, 0];
    }
  }

  private evaluationsLeft(): string[] {
    const { study, trial } = this;
    const all = isEvaluation(trial) && !trial.failure ? (study.spec.quality ?? []) : [];
    return all.map(({ name }) => name).filter((name) => trial.quality?.[name] === undefined);
  }

  /** The interrupted probe may have ended all the same, and the next lease may be on another host. */
  private async recall(): Promise<void> {
    if (!this.interrupted) return;
    const { study, trial } = this;
    const { host, plan, number } = this.interrupted;
    this.interrupted = null;
    try {
      const asking = onHost(host, `look for probe ${number}`);
      const kept = await asking.recallProbe(hostTrialFolder(study.spec.name, trial), plan, number);
      if (kept) [this.unjudged, trial.failure, this.interruptions] = [kept.observation, kept.failure, 0];
      await this.judge(host);
    } catch (error) {
      rethrowIfCanceled(error);
    }
  }

  private async judge(host: string): Promise<void> {
    if (!this.unjudged) return;
    const judging = onHost(host, `evaluate the SLO on probe ${this.unjudged.number}`);
    const judgement = await judging.evaluateSlo(this.unjudged, this.study.spec.slo);
    this.trial.probes.push({ ...this.unjudged, ...judgement });
    this.unjudged = null;
  }

  /** Waits out a passing fault and returns true, or records a lasting one. */
  private async recover(error: unknown): Promise<boolean> {
    const { study, trial } = this;
    const message = messageOf(causeOf(error));
    if (thrown(error, 'NotApproved')) {
      void this.report(`waiting for ${approvalWait(study.spec)}`);
      await awaitApproval(trial.hosts.at(-1) ?? '', study.spec, trial.config);
      return true;
    }
    const details = thrown(error, 'EngineFailure')?.details;
    if (details) {
      const [failure, wasHealthy] = details as [Failure, boolean];
      if (!wasHealthy && isPassingFault(failure.kind) && this.launchRetries < MAX_LAUNCH_RETRIES) {
        return this.backOff(this.launchRetries++, `${failure.kind}: ${failure.message}`);
      }
      trial.failure = { ...failure, was_healthy: wasHealthy };
      // An earlier attempt's launch does not make this one a crash.
      if (!wasHealthy) trial.launch = null;
      return false;
    }
    if (!thrown(error, 'InputError') && this.interruptions < MAX_INTERRUPTIONS) {
      return this.backOff(this.interruptions++ - 2, message);
    }
    trial.failure = { kind: 'measurement_broke', message, log_lines: [] };
    return false;
  }

  private async backOff(step: number, cause: string): Promise<true> {
    void this.report(`trying again after: ${cause}`);
    await sleep(2000 * 2 ** step);
    return true;
  }

  /** Tells the parent. Not awaited while GPUs are held, and a parent that is gone is no error. */
  async report(phase: string): Promise<void> {
    const { trial, leased } = this;
    trial.phase = phase;
    setCurrentDetails(`${phase}\n\n${trial.reason}`);
    const { parent } = workflowInfo();
    if (!parent) return;
    await getExternalWorkflowHandle(parent.workflowId, parent.runId)
      .signal(trialProgressSignal, { trial, leased, sequence: ++this.reports })
      .catch(() => undefined);
  }
}
