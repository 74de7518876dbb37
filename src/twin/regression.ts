import { clamp, mean, sum } from '../support/numbers.js';
import { type Equation, Posterior } from './linear.js';
import type { Layout } from './memory.js';
import { type Coefficients, PRIOR } from './roofline.js';
import { type Group, GROUP_NAMES, GROUPS, type LaunchFit } from './slowdown.js';

/** Where a config spends one group's time: on which layout, and what share on each coefficient under the prior. */
export interface Usage {
  layout: Layout;
  shares: Partial<Coefficients>;
}

/** What one launch says about the law. */
export interface Evidence extends LaunchFit {
  usage: Record<Group, Usage>;
  /** Its settings that the law has no term for, such as `env.X=1`. */
  others: string[];
}

/** How far, in logarithms, each kind of unknown is expected to lie from the prior. */
const SPREADS = {
  /** Of all costs at once, and of one group's. */
  all: 0.3,
  group: 0.25,
  /** Kernels and collectives differ between layouts in ways that no law foresees. */
  tp: 0.08,
  layout: 0.06,
  other: 0.06,
  /** Two launches of one config differ, mostly in all costs at once. */
  launch: 0.05,
  quirk: 0.03,
  weights: 0.15,
  kv: 0.3,
  overhead: 0.7,
  sequence: 1.2,
  communication: 0.7,
  compute: 0.15,
  attention: 0.4,
  link: 0.5,
  eager: 0.8,
};
/** A stand-in model or GPU says little about the scale of anything. */
const GENERIC_SPREADS = {
  ...SPREADS,
  all: 4,
  group: 1.5,
  tp: 0.2,
  weights: 0.7,
  kv: 1,
  sequence: 2,
  attention: 1,
};
const MOST_ROUNDS = 12;
/** How far a coefficient's logarithm may move in a round, and below what it has settled. */
const MOVE = { longest: 0.7, settled: 0.02 };

/** The law's coefficients that explain all launches best, with a correction for each layout that was measured. */
export class FittedLaw {
  /** The root mean square of the changes in speed that would explain each latency. Null with no evidence. */
  readonly misfit: number | null;
  private posterior: Posterior;
  /** The logarithms of the coefficients at which the equations are made linear. */
  private readonly at = new Map(Object.keys(PRIOR).map((name) => [name, 0]));

  constructor(evidence: Evidence[], isGeneric: boolean) {
    const spreads = isGeneric ? GENERIC_SPREADS : SPREADS;
    const spreadOf = (name: string): number => spreads[name.split(' ', 1)[0] as keyof typeof SPREADS];
    this.posterior = new Posterior([], spreadOf);
    // A group's time is a sum over its coefficients, so its logarithm is only nearly linear in theirs.
    for (let round = 0; round < MOST_ROUNDS; round++) {
      this.posterior = new Posterior(
        evidence.flatMap((launch, i) => this.equations(launch, i)),
        spreadOf,
      );
      if (this.moveTowardsFit() < MOVE.settled) break;
    }
    const errors = evidence.flatMap((launch) => this.errors(launch));
    this.misfit = errors.length > 0 ? Math.sqrt(mean(errors.map((error) => error * error))) : null;
  }

  coefficients(layout: Layout): Coefficients {
    const coefficients = { ...PRIOR };
    for (const group of GROUP_NAMES) {
      const common = this.total(commonTerms(group, layout));
      for (const name of GROUPS[group]) coefficients[name] = Math.exp(common + this.at.get(name)!);
    }
    return coefficients;
  }

  /** The standard deviation of the logarithm of a group's time. */
  doubt(group: Group, usage: Usage): number {
    return this.posterior.spread(this.linearised(group, usage).terms);
  }

  /** A group's slowdown is about `offset` plus its terms, and just that at the present fit. */
  private linearised(group: Group, { layout, shares }: Usage): { terms: Equation['terms']; offset: number } {
    const times = GROUPS[group].map((name) => (shares[name] ?? 0) * Math.exp(this.at.get(name)!));
    const own = GROUPS[group].map((name, i): [string, number] => [name, times[i]! / sum(times)]);
    const offset = Math.log(sum(times)) - sum(own.map(([name, weight]) => weight * this.at.get(name)!));
    return { terms: [...commonTerms(group, layout), ...own], offset };
  }

  /** Returns the longest move. A cost with a small share would overshoot by far if it moved all the way. */
  private moveTowardsFit(): number {
    const moves = [...this.at].map(([name, value]) => {
      const move = clamp(this.posterior.mean(name) - value, -MOVE.longest, MOVE.longest);
      this.at.set(name, value + move);
      return Math.abs(move);
    });
    return Math.max(...moves);
  }

  private equations({ slowdown, readings, usage, others }: Evidence, launch: number): Equation[] {
    const groups = GROUP_NAMES.map((group) => {
      const { terms, offset } = this.linearised(group, usage[group]);
      const chance = [
        `launch ${launch}`,
        `quirk ${group} ${launch}`,
        ...others.map((other) => `other ${other}`),
      ];
      return { group, offset, terms: [...terms, ...chance.map((name): [string, number] => [name, 1])] };
    });
    return readings.map(({ error, slopes, noise }) => ({
      terms: groups.flatMap(({ group, terms }) =>
        terms.map(([name, weight]): [string, number] => [name, (weight * slopes[group]) / noise]),
      ),
      value:
        (sum(groups.map(({ group, offset }) => slopes[group] * (slowdown[group] - offset))) - error) / noise,
    }));
  }

  /** Near saturation a small change in speed explains a large error in latency. */
  private errors({ slowdown, readings, usage }: Evidence): number[] {
    const [step, token] = GROUP_NAMES.map((group) => {
      const { terms, offset } = this.linearised(group, usage[group]);
      return offset + this.total(terms) - slowdown[group];
    });
    return readings.map(
      ({ error, slopes }) =>
        (error + slopes.step * step! + slopes.token * token!) / Math.max(1, slopes.step + slopes.token),
    );
  }

  private total(terms: Equation['terms']): number {
    return sum(terms.map(([name, weight]) => weight * this.posterior.mean(name)));
  }
}

function commonTerms(group: Group, { tp, dp, pp, expertParallel }: Layout): Equation['terms'] {
  const layout = `${tp} ${dp} ${pp} ${expertParallel}`;
  const names = ['all', `group ${group}`, `tp ${tp}`, `tp ${group} ${tp}`, `layout ${group} ${layout}`];
  return names.map((name) => [name, 1]);
}
