import { Context } from '@temporalio/activity';
import { canonicalKnobs, gpuNeeds, illegalReasons, totalGpus } from '../engines/config.js';
import { isEvaluation } from '../quality/evaluation-trial.js';
import { asTheSearchSeesIt } from '../quality/gate.js';
import { brokeDown, conclude } from '../search/conclude.js';
import { describeChanges } from '../search/knobs.js';
import { nextProbe } from '../search/next-probe.js';
import { manualPlan } from '../search/plans.js';
import { parseSpec } from '../spec/parse.js';
import type { Args, Spec } from '../spec/schema.js';
import { changesBetween, withKnobs, type Config } from '../study/config.js';
import { missedExpectation } from '../study/counters.js';
import type { LeaseRequest } from '../study/fleet.js';
import type { ProbePlan } from '../study/probe.js';
import type { Decision } from '../study/result.js';
import type { History, Study } from '../study/study.js';
import type { Conclusion, Trial, TrialPlan } from '../study/trial.js';
import { InputError, messageOf, RedlineError } from '../support/errors.js';
import { significant } from '../support/numbers.js';
import { log } from '../system/log.js';
import { runInKeptThread } from '../system/thread.js';

export async function checkSpec(input: unknown, workflowId: string): Promise<Spec> {
  const spec = parseSpec(input);
  // One id for one name is what keeps two runs from writing the same results.
  if (spec.name !== workflowId) {
    const message = `is "${spec.name}", but the workflow id is "${workflowId}": start it with --workflow-id ${spec.name}`;
    throw new InputError([{ key: 'name', message }]);
  }
  return spec;
}

/** In a thread: fitting the twin takes seconds, during which this worker must go on heartbeating. */
export async function propose(history: History): Promise<Decision> {
  const signal = Context.current().cancellationSignal;
  const step = (input: History): Promise<Decision> =>
    runInKeptThread({ module: 'quality/step.js', name: 'nextStep', input }, signal);
  try {
    return await step(history);
  } catch (error) {
    signal.throwIfAborted();
    // The search is pure, so trying the same again would hang the study.
    log.error({ err: error }, 'the search broke; trying without the twin');
    return step({ ...history, traffic: undefined }).catch((again: unknown) => {
      throw new RedlineError(`the search broke: ${messageOf(again)}`, 'What was measured is stored.');
    });
  }
}

/** What a trial needs next. `load` is in words, for a label. */
export async function planTrial(
  study: Study,
  trial: Trial,
): Promise<{ needs: LeaseRequest['needs']; probe: { plan: ProbePlan; load: string } | null }> {
  const { spec, trace } = study;
  const needs = gpuNeeds(spec.engine.kind, trial.config, study);
  const windows = [...trace.windows, ...trace.held_out];
  const plan = trial.failure ? null : nextProbe({ spec, windows }, trial);
  if (!plan) return { needs, probe: null };
  const window = windows.find(
    ({ start_s, file }) => start_s === plan.window.start_s && file?.path === plan.window.file?.path,
  );
  const rate = window ? (plan.sampling_u * window.requests) / window.replay_s : 0;
  const load = plan.concurrency ? `${plan.concurrency} at once` : `${significant(rate, 3)} req/s`;
  return { needs, probe: { plan, load } };
}

export async function concludeTrial(
  study: Study,
  trial: Trial,
): Promise<Conclusion & Pick<Trial, 'failure' | 'disqualified'>> {
  if (isEvaluation(trial) && !trial.failure) {
    const isDone = study.spec.quality?.every(({ name }) => trial.quality?.[name] !== undefined);
    return {
      outcome: isDone ? 'measured' : 'canceled',
      score: null,
      below: null,
      diagnosis: null,
      failure: null,
    };
  }
  const broke = trial.failure ? null : brokeDown(trial);
  const failure = broke
    ? { kind: 'measurement_broke' as const, message: broke, log_lines: [] }
    : trial.failure;
  const disqualified = missedExpectation(study.spec, trial) ?? undefined;
  return { ...conclude(study, { ...trial, failure }), failure, disqualified };
}

export async function planByHand(history: History, start: Config, set: Args): Promise<TrialPlan> {
  const config = edited(history.study, start, set);
  return manualPlan(
    asTheSearchSeesIt(history),
    config,
    `proposed by hand${inWords(history.study.baseline, config)}`,
  );
}

export async function planRetry({ study }: History, failed: Trial, set: Args): Promise<TrialPlan> {
  const config = edited(study, failed.config, set);
  const { purpose, alone, measurements, confirms } = failed;
  const stillConfirms = purpose === 'confirmation' && changesBetween(failed.config, config).length === 0;
  return {
    purpose: purpose === 'baseline' || stillConfirms ? purpose : 'manual',
    reason: `retry of trial ${failed.id}${inWords(failed.config, config)}`,
    config,
    gpus: totalGpus(study.spec.engine.kind, config, study),
    alone,
    measurements,
    confirms: stillConfirms ? confirms : undefined,
  };
}

function edited(study: Study, start: Config, set: Args): Config {
  if (Object.keys(set).length === 0) return start;
  const { kind } = study.spec.engine;
  let config: Config;
  try {
    config = withKnobs(start, canonicalKnobs(kind, set));
  } catch (error) {
    throw new InputError([{ message: messageOf(error) }]);
  }
  // The same rules as for a spec, such as that no secret is written out.
  parseSpec({ ...study.spec, engine: { ...study.spec.engine, args: config.args, env: config.env } });
  const reasons = illegalReasons(kind, config, study);
  if (reasons.length > 0) throw new InputError(reasons.map((message) => ({ message })));
  return config;
}

function inWords(from: Config, to: Config): string {
  const changes = changesBetween(from, to);
  return changes.length > 0 ? `: ${describeChanges(changes)}` : '';
}
