import { leaderOf } from '../../src/search/leader.js';
import { predictionError } from '../../src/search/limit.js';
import { standingsOf } from '../../src/search/standings.js';
import type { Trial } from '../../src/study/trial.js';
import { sum } from '../../src/support/numbers.js';
import type { StudyRun } from './redline.js';
import type { Run } from './run.js';
import type { Truth } from './truth.js';

/** A run, held against the truth. Shares are of the optimum's true score. */
export interface Outcome {
  scenario: string;
  strategy: string;
  /** After each launch, confirmations included. */
  curve: { hostH: number; gpuH: number; share: number }[];
  /** To finish, without confirmation. */
  hostH: number;
  gpuH: number;
  share: number;
  /** The reported score over the true one. Null with no answer, or one that sustains nothing. */
  reportedRatio: number | null;
  study?: StudyDetails;
}

export interface StudyDetails {
  trials: number;
  confirmationH: number;
  /** Where the hours before confirmation went. */
  hours: { launches: number; passes: number; fails: number };
  shareBeforeConfirmation: number;
  scoreCovered: boolean | null;
  gainCovered: boolean | null;
  isBelowBaseline: boolean;
  /** The ends of the score's interval over the score. */
  interval: [number, number] | null;
  /** Of the fitted twin, before each trial. */
  predictionErrors: number[];
  slowestProposalS: number;
}

export function outcomeOf(truth: Truth, strategy: string, run: Run): Outcome {
  const shareOf = (index: number | null) => (index === null ? 0 : truth.scoreOf(index) / truth.optimum);
  const curve = run.moments.map(({ hostS, gpuS, answer }) => ({
    hostH: hostS / 3600,
    gpuH: gpuS / 3600,
    share: shareOf(answer),
  }));
  const share = shareOf(run.answer);
  const reportedRatio = share > 0 ? run.reported / (share * truth.optimum) : null;
  return { scenario: truth.world.scenario.name, strategy, curve, ...curve.at(-1)!, share, reportedRatio };
}

export function studyOutcomeOf(truth: Truth, strategy: string, run: StudyRun): Outcome {
  const outcome = outcomeOf(truth, strategy, run);
  const searched = run.trials.filter((trial) => trial.purpose !== 'confirmation');
  const hostH = sum(searched.map((trial) => trial.gpu_seconds / trial.gpus)) / 3600;
  const [passes, fails] = [probeHours(searched, 'pass'), probeHours(searched, 'fail')];
  const { best, gain } = run.result;
  const holds = ([low, high]: [number, number], value: number) => low <= value && value <= high;
  const trueScore = outcome.share * truth.optimum;
  // A gain that is within noise belongs to a config that is not the answer.
  const { world } = truth;
  const leader = leaderOf(world.study, standingsOf({ study: world.study, trials: run.trials }));
  const leading = leader ? world.indexOf(leader.trial.config)! : 0;
  const study: StudyDetails = {
    trials: searched.length,
    confirmationH: outcome.hostH - hostH,
    hours: { launches: hostH - passes - fails, passes, fails },
    shareBeforeConfirmation: outcome.curve[run.trials.indexOf(searched.at(-1)!)]!.share,
    scoreCovered: best && holds(best.interval, trueScore),
    gainCovered:
      gain && leading !== 0 ? holds(gain.interval, truth.scoreOf(leading) / truth.scoreOf(0)) : null,
    isBelowBaseline: truth.scoreOf(run.answer ?? 0) < truth.scoreOf(0),
    interval: best && [best.interval[0] / run.reported, best.interval[1] / run.reported],
    predictionErrors: searched.slice(1).flatMap((trial) => predictionError(world.study, trial) ?? []),
    slowestProposalS: run.slowestProposalS,
  };
  return { ...outcome, hostH, gpuH: sum(searched.map((trial) => trial.gpu_seconds)) / 3600, study };
}

function probeHours(trials: Trial[], verdict: string): number {
  const probes = trials.flatMap((trial) => trial.probes).filter((probe) => probe.verdict === verdict);
  return sum(probes.map((probe) => probe.elapsed_s)) / 3600;
}
