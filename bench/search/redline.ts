import { answer } from '../../src/search/answer.js';
import { conclude } from '../../src/search/conclude.js';
import { contextOf } from '../../src/search/load-range.js';
import { nextProbe } from '../../src/search/next-probe.js';
import { propose } from '../../src/search/propose.js';
import type { Answer } from '../../src/study/result.js';
import type { History } from '../../src/study/study.js';
import { newTrial, type Trial, type TrialPlan } from '../../src/study/trial.js';
import type { TrafficSketch } from '../../src/twin/sketch.js';
import { after, type Run } from './run.js';
import type { World } from './world.js';

export interface StudyRun extends Run {
  trials: Trial[];
  result: Answer;
  stopReason: string;
  slowestProposalS: number;
}

/** A whole study, one trial at a time, decided by the same functions that the workflows call. */
export function runStudy(world: World, seed: number, traffic: TrafficSketch[] | undefined): StudyRun {
  const { spec } = world.study;
  const study = { ...world.study, spec: { ...spec, search: { ...spec.search, seed } } };
  const history: History = { study, trials: [], budget: spec.search, elapsed_s: 0, traffic };
  const answered = (): number | null => {
    const { best } = answer(history);
    return best && world.indexOf(best.config)!;
  };
  const moments: Run['moments'] = [];
  for (let slowestProposalS = 0; ;) {
    const startMs = performance.now();
    const decision = propose(history);
    slowestProposalS = Math.max(slowestProposalS, (performance.now() - startMs) / 1000);
    if (decision.kind === 'wait') throw new Error('the search waits with nothing in flight');
    if (decision.kind === 'stop') {
      const result = answer(history);
      const reported = result.best?.request_rate_per_gpu ?? 0;
      const { trials } = history;
      return {
        moments,
        answer: answered(),
        reported,
        trials,
        result,
        stopReason: decision.reason,
        slowestProposalS,
      };
    }
    const trial = runTrial(world, history, decision.plan);
    const seconds = trial.gpu_seconds / trial.gpus;
    history.trials.push(trial);
    history.elapsed_s += seconds;
    moments.push(after(moments, seconds, trial.gpus, answered()));
  }
}

function runTrial(world: World, { study, trials }: History, plan: TrialPlan): Trial {
  const index = world.indexOf(plan.config)!;
  const started = newTrial(trials.length + 1, plan, new Date(0));
  // A config's first launch is as lucky as it is for the peers.
  const relaunches = trials.filter((trial) => world.indexOf(trial.config) === index).length;
  const { seconds, ...session } = world.run(index, `${study.spec.search.seed} ${relaunches}`, (probes) =>
    nextProbe(contextOf(study), { ...started, probes }),
  );
  const trial = { ...started, ...session, gpu_seconds: seconds * plan.gpus, phase: null };
  return { ...trial, ...conclude(study, trial) };
}
