import type { CounterSpec, Spec } from '../spec/schema.js';
import { significant, sum } from '../support/numbers.js';
import type { Trial } from './trial.js';

/** By how much each of `engine.counters` grew. Null: its file or its metric was not there. */
export type Counts = Record<string, number | null>;

type Counted = Pick<Trial, 'launch' | 'probes'>;

/** Over the trial's start-up and all its probes. Null if its source was never there. */
export function totalCount(name: string, { launch, probes }: Counted): number | null {
  const parts = [launch, ...probes].flatMap((part) => part?.counters?.[name] ?? []);
  return parts.length > 0 ? significant(sum(parts), 12) : null;
}

/** What the counter should have been, if the total is not that. A source that never appeared has counted nothing. */
export function unmet({ never, at_least, at_most }: CounterSpec, total: number | null): string | null {
  const count = total ?? 0;
  if (never && count !== 0) return 'never';
  if (at_least !== undefined && count < at_least) return `at least ${at_least}`;
  return at_most !== undefined && count > at_most ? `at most ${at_most}` : null;
}

/** Why a trial did not test what the spec meant, in words. Null if it did, or never became ready. */
export function missedExpectation({ engine }: Pick<Spec, 'engine'>, trial: Counted): string | null {
  if (!trial.launch) return null;
  const misses = (engine.counters ?? []).flatMap((counter) => {
    const total = totalCount(counter.name, trial);
    const expected = unmet(counter, total);
    return expected ? [`${counter.name} was ${total ?? 'not found'}, expected ${expected}`] : [];
  });
  return misses.length > 0 ? `it did not exercise the intended path: ${misses.join('; ')}` : null;
}
