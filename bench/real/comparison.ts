import { figure, table } from '../../src/report/text.js';
import { configKey, valueOf } from '../../src/search/knobs.js';
import { gainInterval } from '../../src/search/noise.js';
import { isScored, perGpu } from '../../src/search/standings.js';
import type { Config } from '../../src/study/config.js';
import type { Ranked, StudyResult } from '../../src/study/result.js';
import type { Study } from '../../src/study/study.js';
import type { Trial } from '../../src/study/trial.js';
import { maxBy, sum } from '../../src/support/numbers.js';

/** A study beside the six halvings of every config in its space. */
export function comparison(result: StudyResult, answer: Ranked, halved: Trial[]): string {
  const sections = [scores(result, halved), verdict(result.study, answer, halved), costs(result, halved)];
  return sections.map((lines) => lines.join('\n')).join('\n\n');
}

export function nameOf(study: Study, config: Config): string {
  return Object.keys(study.space)
    .map((knob) => `${knob.replace(/^args\./, '')} ${JSON.stringify(valueOf(study, config, knob))}`)
    .join(', ');
}

export function scoreText(trial: Trial): string {
  if (isScored(trial)) return `${trial.score.at_least ? 'at least ' : ''}${figure(perGpu(trial))}`;
  return trial.below === null ? String(trial.outcome) : `below ${figure(trial.below)}`;
}

function scores({ study, trials }: StudyResult, halved: Trial[]): string[] {
  const rows = halved.map((trial) => {
    const own = trials.filter(sameConfig(study, trial.config));
    const text = (some: Trial[]): string => some.map(scoreText).join(', ') || '-';
    return [
      nameOf(study, trial.config),
      scoreText(trial),
      text(own.filter((one) => !isConfirmation(one))),
      text(own.filter(isConfirmation)),
    ];
  });
  return table([['Requests/s per GPU', 'Six halvings', "redline's search", 'Confirmation'], ...rows]);
}

/** Both scores come from the halvings, so that the study has no say in its own grade. */
function verdict(study: Study, answer: Ranked, halved: Trial[]): string[] {
  const scored = halved.filter(isScored);
  const [best, chosen] = [maxBy(scored, perGpu), scored.find(sameConfig(study, answer.config))];
  const lead = `redline's answer: ${nameOf(study, answer.config)}`;
  if (!best || !chosen) return [lead, 'The halvings found no load that it passes.'];
  if (chosen === best) return [lead, 'That is also the best config of the halvings.'];
  const [low, high] = gainInterval(study, best, chosen);
  return [
    lead,
    `The best of the halvings: ${nameOf(study, best.config)}`,
    `The answer has ${figure(perGpu(chosen) / perGpu(best))} of its score ` +
      `(${figure(1 / high)} to ${figure(1 / low)}), which is ${low <= 1 ? 'within' : 'beyond'} noise.`,
  ];
}

function costs({ trials, started_at, ended_at }: StudyResult, halved: Trial[]): string[] {
  const row = (name: string, some: Trial[]): string[] => [
    name,
    ...[some.length, sum(some.map(({ probes }) => probes.length)), heldSeconds(some)].map(figure),
  ];
  const betweenS = (Date.parse(ended_at!) - Date.parse(started_at)) / 1000 - heldSeconds(trials);
  const searched = trials.filter((trial) => !isConfirmation(trial));
  return [
    ...table([
      ['', 'Launches', 'Probes', 'Seconds with GPUs held'],
      row('Six halvings, every config', halved),
      row("redline's search", searched),
      row("redline's confirmation", trials.filter(isConfirmation)),
    ]),
    // Trials that ran side by side leave no such remainder.
    ...(betweenS > 0 ? [`The study spent another ${figure(betweenS)} s outside its trials.`] : []),
  ];
}

function heldSeconds(trials: Trial[]): number {
  return sum(trials.map(({ gpu_seconds, gpus }) => gpu_seconds / gpus));
}

function isConfirmation({ purpose }: Trial): boolean {
  return purpose === 'confirmation';
}

function sameConfig(study: Study, config: Config): (trial: Trial) => boolean {
  return (trial) => configKey(study, trial.config) === configKey(study, config);
}
