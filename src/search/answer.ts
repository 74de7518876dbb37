import { shellCommand } from '../engines/command.js';
import { changesBetween } from '../study/config.js';
import type { Answer, Ranked } from '../study/result.js';
import type { History, Study } from '../study/study.js';
import { significant } from '../support/numbers.js';
import { doubtsAboutScore, doubtsAboutStudy } from './doubts.js';
import { heldOutGains } from './held-out.js';
import { leaderOf } from './leader.js';
import { gainInterval, scoreInterval } from './noise.js';
import { type Candidate, isScored, perGpu, reported, standingsOf } from './standings.js';

type Gain = NonNullable<Answer['gain']>;

/** What to deploy, going by the trials that have ended. */
export function answer(history: History): Answer {
  const { study } = history;
  const standings = standingsOf(history);
  const leader = leaderOf(study, standings);
  const baseline = standings.reference;
  const doubts = doubtsAboutStudy(study, standings);
  if (!leader) return { best: null, baseline: null, gain: null, changes: [], doubts };

  const gain = baseline ? gainOf(study, leader, baseline) : null;
  const best = baseline && baseline.disqualified === undefined && gain?.within_noise ? baseline : leader;
  const held_out = heldOutGains(study, leader.confirmation, baseline?.confirmation);
  if (gain && best !== leader) {
    const [low, high] = gain.interval;
    doubts.unshift(
      `Trial ${leader.trial.id} scored ${gain.ratio}x the baseline (${low} to ${high}), which is within noise, ` +
        'so the baseline is recommended.',
    );
  }
  doubts.push(...doubtsAboutScore(study, best, 'The best score'));
  if (baseline && baseline !== best)
    doubts.push(...doubtsAboutScore(study, baseline, "The baseline's score"));
  return {
    best: ranked(study, best),
    baseline: baseline ? ranked(study, baseline) : null,
    gain,
    ...(held_out.length > 0 && { held_out }),
    changes:
      best === baseline ? [] : changesBetween(baseline?.trial.config ?? study.baseline, best.trial.config),
    doubts,
  };
}

function gainOf(study: Study, leader: Candidate, baseline: Candidate): Gain {
  if (leader === baseline) return { ratio: 1, interval: [1, 1], within_noise: false };
  const [best, base] = [reported(leader), reported(baseline)];
  const interval = gainInterval(study, best, base);
  return { ratio: significant(perGpu(best) / perGpu(base)), interval, within_noise: interval[0] <= 1 };
}

function ranked(study: Study, candidate: Candidate): Ranked {
  const { id, args, config, gpus } = candidate.trial;
  const source = reported(candidate);
  return {
    trial: id,
    args,
    config,
    gpus,
    ...source.score,
    confirmed: isScored(candidate.confirmation),
    interval: scoreInterval(study, source),
    command: shellCommand(study.spec, config),
  };
}
