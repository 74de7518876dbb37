import { ApplicationFailure, defineUpdate, setHandler } from '@temporalio/workflow';
import { z } from 'zod';
import { isEvaluation } from '../quality/evaluation-trial.js';
import { MAX_TRIALS } from '../spec/schema.js';
import { renumbered } from '../study/state.js';
import type { Trial } from '../study/trial.js';
import { COMMANDS, type CommandInput, type CommandName } from './messages.js';
import { causeOf, decide, store } from './proxies.js';
import type { StudyRun } from './study-run.js';

type Handlers = {
  [Name in CommandName]: (run: StudyRun, input: CommandInput<Name>) => string | Promise<string>;
};

const CANCELED: Partial<Trial> = {
  outcome: 'canceled',
  phase: null,
  failure: { kind: 'operator_canceled', message: 'an operator canceled it', log_lines: [] },
};

const HANDLERS: Handlers = {
  pause({ state }) {
    state.paused = true;
    return 'Paused: running trials go on, and no new one starts.';
  },

  resume({ state }) {
    Object.assign(state, { paused: false, finishing: false });
    return 'Resumed.';
  },

  finish({ state }) {
    Object.assign(state, { paused: false, finishing: true });
    return 'Finishing with the best so far.';
  },

  async cancelTrial(run, { trial }) {
    const found = findTrial(run, trial);
    if (found.outcome !== null) refuse(`trial ${trial} is not running: it is ${found.outcome}`);
    // Stored as running but not in flight: its study was terminated.
    if (!(await run.trials.cancel(trial)))
      run.record({ ...found, ...CANCELED, ended_at: new Date().toISOString() });
    return `Trial ${trial} is canceled and its GPUs are free.`;
  },

  async retry(run, { trial: id, set }) {
    const failed =
      id === undefined ? run.state.trials.findLast(({ failure }) => failure) : findTrial(run, id);
    if (!failed) refuse('no trial has failed');
    if (!failed.failure) refuse(`trial ${failed.id} has not failed: it is ${failed.outcome ?? 'running'}`);
    const plan = await decide.planRetry(run.history(), failed, set);
    // The search goes on from the corrected baseline, not from the one that could not start.
    if (plan.purpose === 'baseline') run.state.study.baseline = plan.config;
    run.state.queued.push(plan);
    run.state.finishing = false;
    return `Trial ${failed.id} will be launched again, as a new trial.`;
  },

  async propose(run, { from, set }) {
    const start = from === undefined ? run.state.study.baseline : findTrial(run, from).config;
    const plan = await decide.planByHand(run.history(), start, set);
    run.state.queued.push(plan);
    run.state.finishing = false;
    return `Queued: ${plan.reason}.`;
  },

  extend({ state }, { trials, gpu_hours, duration }) {
    const { max_trials, max_gpu_hours, max_duration } = state.budget;
    if (!trials && !gpu_hours && !duration) refuse('say what to add: trials, gpu_hours or duration');
    if (max_trials + (trials ?? 0) > MAX_TRIALS) refuse(`a study can have ${MAX_TRIALS} trials at most`);
    if (gpu_hours && !max_gpu_hours) refuse('the study has no limit on GPU-hours to extend');
    if (duration && !max_duration) refuse('the study has no limit on its duration to extend');
    state.budget = {
      max_trials: max_trials + (trials ?? 0),
      max_gpu_hours: max_gpu_hours && max_gpu_hours + (gpu_hours ?? 0),
      max_duration: max_duration && max_duration + (duration ?? 0),
    };
    state.finishing = false;
    const limits = Object.entries(state.budget).filter(([, limit]) => limit !== undefined);
    return `The budget is now ${limits.map((limit) => limit.join(' ')).join(', ')}.`;
  },

  async seed(run, { from }) {
    const { trials, note } = await store(`import trials from ${from.slice(-100)}`).importTrials(
      run.state.study,
      from,
    );
    for (const trial of renumbered(trials, run.state)) run.record(trial);
    run.state.finishing = false;
    return note;
  },
};

/** Makes each of the operators' commands an update of the workflow. */
export function acceptCommands(run: StudyRun): void {
  for (const name of Object.keys(COMMANDS) as CommandName[]) {
    const schema: z.ZodType = COMMANDS[name];
    const handle = HANDLERS[name] as (run: StudyRun, input: unknown) => string | Promise<string>;
    setHandler(
      defineUpdate<string, [unknown]>(name),
      async (input) => {
        await run.untilOpen();
        run.clock();
        try {
          const answer = await handle(run, schema.parse(input ?? {}));
          run.state.notes.push(`Operator (${name}): ${answer}`);
          run.command = 'applied';
          run.changed();
          return answer;
        } catch (error) {
          if (run.command === 'none') run.command = 'refused';
          throw causeOf(error);
        }
      },
      {
        description: schema.description,
        validator(input) {
          const { error } = schema.safeParse(input ?? {});
          if (error) refuse(`${z.prettifyError(error)}\n${schema.description}`);
        },
      },
    );
  }
}

/** A study that failed is started again once its cause, such as a missing program, has been put right. */
export async function retryCause(run: StudyRun): Promise<void> {
  const cause = run.state.trials.findLast((trial) => trial.purpose === 'baseline' || isEvaluation(trial));
  if (cause?.failure) run.state.queued.push(await decide.planRetry(run.history(), cause, {}));
}

function findTrial(run: StudyRun, id: number): Trial {
  return run.state.trials.find((trial) => trial.id === id) ?? refuse(`the study has no trial ${id}`);
}

function refuse(message: string): never {
  throw ApplicationFailure.nonRetryable(message, 'InputError', [{ message }]);
}
