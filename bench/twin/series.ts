import { mean } from '../../src/support/numbers.js';
import { usageOf } from '../../src/twin/evidence.js';
import type { Blueprint, Machine } from '../../src/twin/machine.js';
import { FittedLaw } from '../../src/twin/regression.js';
import type { Coefficients } from '../../src/twin/roofline.js';
import { coefficientsAt, fitLaunch } from '../../src/twin/slowdown.js';

/** One measured point: a config under some load. */
export interface Point {
  blueprint: Blueprint;
  input: number;
  output: number;
  /** About how many sequences ran at once. */
  running: number;
  ttftMs: number;
  tpotMs: number;
  /** The same two latencies in the twin. */
  simulate(coefficients: Coefficients): { ttftMs: number; tpotMs: number };
}

export interface Errors {
  ttft: number[];
  tpot: number[];
}

export function meanOf<T>(items: T[], measure: (item: T) => number): number {
  return mean(items.map(measure));
}

/** The product's two stages, with each point as a launch of its own. */
export function fitPoints(machine: Machine, points: Point[]): FittedLaw {
  const evidence = points.map((point) => {
    const { blueprint, input, output, running } = point;
    const logs = ({ tpotMs, ttftMs }: ReturnType<Point['simulate']>): number[] => [
      Math.log(tpotMs),
      Math.log(ttftMs),
    ];
    const [tpot, ttft] = logs(point) as [number, number];
    const guess = tpot - logs(point.simulate(coefficientsAt({ step: 0, token: 0 })))[0]!;
    const fit = fitLaunch(
      [
        { value: tpot, noise: 0.04 },
        { value: ttft, noise: 0.15 },
      ],
      (slowdown) => logs(point.simulate(coefficientsAt(slowdown))),
      { step: guess, token: guess },
      machine.isGeneric ? 1.5 : 0.4,
    );
    const mix = {
      input,
      output,
      weightedInput: input,
      context: input + output / 2,
      contextSpread: 0,
      longInput: input,
      longOutput: output,
      reuse: 0,
    };
    return { ...fit, usage: usageOf(machine, blueprint, mix, running), others: [] };
  });
  return new FittedLaw(evidence, machine.isGeneric);
}

export function errorsOf(law: FittedLaw, points: Point[]): Errors {
  const predicted = points.map((point) => point.simulate(law.coefficients(point.blueprint[0].deployment)));
  return {
    ttft: points.map((point, i) => predicted[i]!.ttftMs / point.ttftMs - 1),
    tpot: points.map((point, i) => predicted[i]!.tpotMs / point.tpotMs - 1),
  };
}

export function joined(all: Errors[]): Errors {
  return { ttft: all.flatMap(({ ttft }) => ttft), tpot: all.flatMap(({ tpot }) => tpot) };
}
