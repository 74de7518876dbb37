import {
  allHandlersFinished,
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { Decision, StudyResult } from '../study/result.js';
import { nextTrialId } from '../study/state.js';
import { newTrial, type TrialPlan } from '../study/trial.js';
import { messageOf } from '../support/errors.js';
import { acceptCommands, retryCause } from './commands.js';
import { statusQuery, type StudyOptions } from './messages.js';
import { openStudy } from './open-study.js';
import { Proposer } from './proposer.js';
import { causeOf, decide, store } from './proxies.js';
import { StudyRun } from './study-run.js';

/** How often a study with trials in flight looks whether the fleet has room for one more. */
const ROOM_POLL = '2m';
/** The state has to fit in one Temporal payload of 2 MiB. */
const MAX_STATE_CHARS = 1_600_000;

type Stop = Extract<Decision, { kind: 'stop' }>;

/** One search: measures the baseline, then the configs that the search proposes, and returns the best. */
export async function study(input: unknown, options: StudyOptions = {}): Promise<StudyResult> {
  const run = new StudyRun(input);
  setHandler(statusQuery, () => run.progress(), { description: 'The trials and the best config so far' });
  acceptCommands(run);
  try {
    const spec = await decide.checkSpec(input, workflowInfo().workflowId);
    run.spec = spec;
    await run.open(options.state ?? (await openStudy(spec, options, (what) => run.waitFor(what))));
    // A command that came with the start decides whether a stopped study goes on.
    await condition(allHandlersFinished);
    if (!options.state && !(await reopen(run))) return run.result();

    const { reason, failed } = await search(run, options);
    await run.close(failed ? 'failed' : 'completed', reason);
    if (failed) throw ApplicationFailure.nonRetryable(reason, 'StudyFailed');
    return run.result();
  } catch (error) {
    const cause = causeOf(error);
    if (CancellationScope.current().consideredCancelled) {
      await run.close('canceled', 'an operator canceled it');
    } else if (cause instanceof ApplicationFailure) {
      await run.close('failed', messageOf(cause));
      throw cause;
    }
    throw error;
  }
}

/** Takes up a stored study where it stopped. False if it had finished and nobody has asked for more. */
async function reopen(run: StudyRun): Promise<boolean> {
  const { status, trials } = run.state;
  if (run.command === 'refused' && status !== 'running') return false;
  if (run.command === 'none' && (status === 'completed' || status === 'no_feasible_config')) return false;
  if (run.command === 'none' && status === 'failed') await retryCause(run);
  Object.assign(run.state, { status: 'running', stop_reason: null, ended_at: null });
  for (const trial of trials) {
    if (trial.outcome === null || trial.cut_short) {
      const unconcluded = { outcome: null, score: null, failure: null, cut_short: undefined, ended_at: null };
      run.trials.start({ ...trial, ...unconcluded });
    }
  }
  run.changed();
  return true;
}

async function search(run: StudyRun, options: StudyOptions): Promise<Stop> {
  const proposer = new Proposer(run);
  for (;;) {
    const { state, trials, revision } = run;
    const nothingNew = (): boolean => run.revision === revision && allHandlersFinished();
    const news = (): boolean => run.revision !== revision;

    if (state.finishing) return stop('an operator asked to finish with the best so far');
    if (trials.idle && JSON.stringify(state).length > MAX_STATE_CHARS) {
      return stop('it holds as many probes as one study can; seed a new study from it to go on');
    }
    if (workflowInfo().continueAsNewSuggested && trials.idle) {
      await run.settle();
      if (nothingNew()) await continueAsNew<typeof study>(run.spec, { ...options, state });
      continue;
    }
    const full = trials.count >= (state.study.spec.search.max_parallel_trials ?? Infinity);
    if (state.paused || full || workflowInfo().continueAsNewSuggested) {
      await condition(news);
      continue;
    }

    const asked = state.queued.shift();
    const decision: Decision = asked ? { kind: 'launch', plan: asked } : await proposer.next();
    if (!asked && !nothingNew()) await condition(allHandlersFinished);
    else if (decision.kind === 'launch') await launch(run, decision.plan, Boolean(asked || options.fresh));
    else if (decision.kind === 'stop' && trials.idle) return decision;
    else await condition(news, ROOM_POLL);
  }
}

/** Starts a trial. A baseline is first looked up in the store, and waited for while another study measures it. */
async function launch(run: StudyRun, plan: TrialPlan, fresh: boolean): Promise<void> {
  const { revision } = run;
  let trial = newTrial(nextTrialId(run.state.trials), plan, new Date());
  for (let waitMs = 1000; plan.purpose === 'baseline' && !fresh; waitMs = Math.min(60_000, waitMs * 1.2)) {
    const found = await store('look for a measured baseline').claimBaseline(run.state.study, trial);
    run.waitFor(
      'measuring_in' in found ? `the same baseline, which ${found.measuring_in} is measuring` : null,
    );
    if ('measuring_in' in found) {
      const hasNews = await condition(() => run.revision !== revision, waitMs);
      if (hasNews || workflowInfo().continueAsNewSuggested) return;
      continue;
    }
    // A command has come meanwhile, and may have taken this trial's number.
    if (run.revision !== revision) return;
    if (found.note) run.state.notes.push(found.note);
    trial = found.trial;
    break;
  }
  if (trial.origin) run.record(trial);
  else run.trials.start(trial);
  run.changed();
}

function stop(reason: string): Stop {
  return { kind: 'stop', reason, failed: false };
}
