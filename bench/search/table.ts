import { geometricMean } from '../../src/search/score.js';
import { maxBy, mean, minBy, quantile } from '../../src/support/numbers.js';
import type { Outcome } from './outcome.js';
import { SCENARIOS } from './scenarios.js';

export const REDLINE = 'redline';
export const WITHOUT_TWIN = 'redline, no twin';
const [TPE, AITUNER] = ['Optuna TPE', "AITuner's rules"];
const NEAR = 0.95;

type Measure = (outcome: Outcome) => number;

/** The benchmark's results as Markdown. */
export function tablesOf(outcomes: Outcome[]): string {
  const isHeldOut = ({ scenario }: Outcome) => SCENARIOS.find(({ name }) => name === scenario)!.heldOut;
  const parts = Object.entries({
    'Tuned on': outcomes.filter((outcome) => !isHeldOut(outcome)),
    'Held out': outcomes.filter(isHeldOut),
  }).filter(([, part]) => part.length > 0);
  const sets = [...parts, ...(parts.length > 1 ? [['All', outcomes] as const] : [])];
  const columns = sets.map(([, set]) => targetsOf(set));
  const targets = columns[0]!.map(([measure, target], row) => [
    measure,
    target,
    ...columns.map((column) => column[row]![2]),
  ]);
  const strategies = parts.map(([name, part]) => strategyTable(name, part));
  return [
    markdown(['Measure (simulated)', 'Target', ...sets.map(([name]) => name)], targets),
    ...strategies,
    scenarioTable(outcomes),
  ].join('\n\n');
}

function targetsOf(all: Outcome[]): [string, string, string][] {
  const own = of(all, REDLINE);
  const details = own.map(({ study }) => study!);
  const atLeast = (value: number, target: number, text: string) =>
    value >= target ? text : `${text} **missed**`;
  const shares = perScenario(own, ({ share }) => share);
  const error = median(own.map(({ reportedRatio }) => Math.abs((reportedRatio ?? 0) - 1)));
  const covered = (flags: (boolean | null)[]) => mean(flags.filter((flag) => flag !== null).map(Number));
  const [scores, gains] = [
    covered(details.map((d) => d.scoreCovered)),
    covered(details.map((d) => d.gainCovered)),
  ];
  const hours = (measure: Measure) => overall(own, measure).toFixed(2);
  const ends = [0, 1].map((end) =>
    median(details.flatMap(({ interval }) => interval?.[end] ?? [])).toFixed(2),
  );
  const spent = (['launches', 'passes', 'fails'] as const).map((kind) =>
    percent(mean(own.map((o) => o.study!.hours[kind] / o.hostH))),
  );
  return [
    ...againstPeers(all, atLeast),
    ['True score over the optimum, mean', '0.98', atLeast(mean(shares), 0.98, mean(shares).toFixed(3))],
    ['The same, worst scenario', '0.95', atLeast(Math.min(...shares), 0.95, Math.min(...shares).toFixed(3))],
    [
      'The same, mean before confirmation',
      '',
      mean(details.map((d) => d.shareBeforeConfirmation)).toFixed(3),
    ],
    ['Error of the reported score, median', '10%', atLeast(0.1, error, percent(error))],
    ["The score's interval covers the truth", '90%', atLeast(scores, 0.9, percent(scores))],
    ['That interval over the score, median', '', ends.join(' to ')],
    ["The gain's interval covers the truth", '', percent(gains)],
    [
      'Answers that are truly worse than the baseline',
      '',
      `${details.filter((d) => d.isBelowBaseline).length} of ${details.length}`,
    ],
    ['Host hours of the search', '', hours(({ hostH }) => hostH)],
    ['Of those: launches, passing probes, failing probes', '', spent.join(', ')],
    ['Host hours of confirmation', '', hours(({ study }) => study!.confirmationH)],
    [
      "The twin's error before a trial, median",
      '',
      percent(median(details.flatMap((d) => d.predictionErrors.map(Math.abs)))),
    ],
    ['Slowest proposal, real seconds', '10', Math.max(...details.map((d) => d.slowestProposalS)).toFixed(1)],
  ];
}

function againstPeers(
  all: Outcome[],
  atLeast: (value: number, target: number, text: string) => string,
): [string, string, string][] {
  const peers = strategiesOf(all).filter((name) => !name.startsWith(REDLINE));
  if (peers.length === 0) return [];
  const less = (peer: string, measure: Measure, target: number, own = measure) => {
    const ratio = overall(of(all, peer), measure) / overall(of(all, REDLINE), own);
    return atLeast(ratio, target, `${ratio.toFixed(1)}x`);
  };
  const toFinish: Measure = ({ hostH }) => hostH;
  const whole: Measure = ({ curve }) => curve.at(-1)!.hostH;
  const toNear = hoursToNear(all);
  const fastest = minBy(peers, (peer) => overall(of(all, peer), toNear))!;
  const quality = (name: string) => perScenario(of(all, name), ({ share }) => share);
  const best = maxBy(peers, (peer) => mean(quality(peer)))!;
  const lead = mean(quality(REDLINE)) - mean(quality(best));
  const level = quality(REDLINE).filter((share, i) =>
    peers.every((peer) => share >= quality(peer)[i]!),
  ).length;
  const count = quality(REDLINE).length;
  return [
    ['Less host time to finish than TPE', '10x', less(TPE, toFinish, 10)],
    ["Less host time to finish than AITuner's rules", '4x', less(AITUNER, toFinish, 4)],
    ['The same two, with confirmation counted', '', `${less(TPE, whole, 0)}, ${less(AITUNER, whole, 0)}`],
    ['Less host time to within 5% than the best peer', '3x', `${less(fastest, toNear, 3)} (${fastest})`],
    [
      "Mean share of the optimum, less the best peer's",
      '0',
      `${atLeast(lead, 0, lead.toFixed(3))} (${best})`,
    ],
    ['Scenarios where no peer has a better mean', 'all', atLeast(level, count, `${level} of ${count}`)],
  ];
}

/**
 * Hours until the answer is first within 5% of the optimum. A run that never gets there is started again, so the
 * hours of all seeds are shared among those that did. If none did, one more run is assumed to.
 */
function hoursToNear(all: Outcome[]): Measure {
  const reached = ({ curve }: Outcome) => curve.find(({ share }) => share >= NEAR);
  return (outcome) => {
    const seeds = of(all, outcome.strategy).filter(({ scenario }) => scenario === outcome.scenario);
    const successes = seeds.filter(reached).length;
    return (
      (reached(outcome) ?? outcome.curve.at(-1)!).hostH *
      (successes > 0 ? seeds.length / successes : seeds.length + 1)
    );
  };
}

function strategyTable(title: string, all: Outcome[]): string {
  const rows = strategiesOf(all).map((name) => {
    const own = of(all, name);
    const shares = perScenario(own, ({ share }) => share);
    const near = mean(own.map(({ curve }) => Number(curve.some(({ share }) => share >= NEAR))));
    const hours = [({ hostH }: Outcome) => hostH, ({ gpuH }: Outcome) => gpuH, hoursToNear(all)];
    const error = median(own.map(({ reportedRatio }) => Math.abs((reportedRatio ?? 0) - 1)));
    return [
      name,
      ...hours.map((measure) => overall(own, measure).toFixed(1)),
      percent(near),
      mean(shares).toFixed(3),
      Math.min(...shares).toFixed(3),
      percent(error),
    ];
  });
  return markdown(
    [title, 'Host h', 'GPU h', 'h to 5%', 'Gets there', 'Mean share', 'Worst', 'Score error'],
    rows,
  );
}

function scenarioTable(all: Outcome[]): string {
  const rows = SCENARIOS.flatMap(({ name, heldOut }) => {
    const here = all.filter(({ scenario }) => scenario === name);
    if (here.length === 0) return [];
    const average = (strategy: string, measure: Measure, digits: number) =>
      mean(of(here, strategy).map(measure)).toFixed(digits);
    const cell = (strategy: string) =>
      `${average(strategy, (o) => o.share, 3)} in ${average(strategy, (o) => o.hostH, 1)} h`;
    const peers = [TPE, AITUNER, 'Grid'].map((peer) => (of(here, peer).length > 0 ? cell(peer) : ''));
    const reported = median(of(here, REDLINE).map(({ reportedRatio }) => reportedRatio ?? 0)).toFixed(2);
    const details = [
      average(REDLINE, (o) => o.study!.trials, 1),
      average(REDLINE, (o) => o.study!.confirmationH, 1),
      reported,
    ];
    return [[`${name}${heldOut ? ' (held out)' : ''}`, cell(REDLINE), ...details, ...peers]];
  });
  return markdown(
    ['Scenario', REDLINE, 'Trials', 'Confirm h', 'Reported / true', TPE, AITUNER, 'Grid'],
    rows,
  );
}

export function strategiesOf(outcomes: Outcome[]): string[] {
  return [...new Set(outcomes.map(({ strategy }) => strategy))];
}

export function of(outcomes: Outcome[], strategy: string): Outcome[] {
  return outcomes.filter((outcome) => outcome.strategy === strategy);
}

/** The mean over the seeds of each scenario. */
function perScenario(outcomes: Outcome[], measure: Measure): number[] {
  const groups = SCENARIOS.map(({ name }) => outcomes.filter(({ scenario }) => scenario === name));
  return groups.filter((group) => group.length > 0).map((group) => mean(group.map(measure)));
}

function overall(outcomes: Outcome[], measure: Measure): number {
  return geometricMean(perScenario(outcomes, measure));
}

function median(values: number[]): number {
  return quantile(Float64Array.from(values).sort(), 0.5);
}

function percent(share: number): string {
  return `${Math.round(100 * share)}%`;
}

function markdown(head: string[], rows: string[][]): string {
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
