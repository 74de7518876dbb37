import type { Belief } from './belief.js';
import { contendersOf, expectedGain } from './favourite.js';
import type { Field } from './field.js';
import { leaderOf, merit } from './leader.js';
import { gainInterval, isClose } from './noise.js';
import { type Entry, isInFlight, isScored, reported } from './standings.js';

/** A gain that is likely this large, yet within noise, is worth up to so many more launches of both configs. */
const REPEAT = { gain: 1.05, launches: 4 };

export interface Finalist {
  entry: Entry;
  role: string;
}

/** The configs to confirm, in order. One may have several roles. */
export function finalistsOf(field: Field, belief: Belief | null): Finalist[] {
  const { study, reference } = field;
  if (field.candidates.length === 0) return [];
  const [best, rival] = (belief && byBelief(field, belief)) ?? byScore(field);
  const roles: [Entry | undefined, string][] = [
    [best, 'the best so far'],
    [reference, 'the baseline'],
    [rival, 'too close to the best to call'],
    [leaderOf(study, field), 'now ahead of the confirmed scores'],
  ];
  return roles.flatMap(([entry, role]) => (entry ? [{ entry, role }] : []));
}

/** The leader or the baseline, while more launches may show that the leader's gain is real. */
export function nextRepeat(field: Field): Finalist | undefined {
  const { study, reference, trials } = field;
  const leader = leaderOf(study, field);
  if (!leader || !reference || leader === reference || reference.disqualified !== undefined) return undefined;
  if (trials.some(isInFlight) || !isScored(leader.confirmation) || !isScored(reference.confirmation))
    return undefined;
  const [own, base] = [leader.repeats?.length ?? 0, reference.repeats?.length ?? 0];
  const isOpen =
    gainInterval(study, reported(leader), reported(reference))[0] <= 1 &&
    merit(study, leader) >= REPEAT.gain * merit(study, reference);
  // The two are launched in pairs, so that one lucky launch cannot end the matter.
  const entry = own > base ? reference : isOpen && own < REPEAT.launches ? leader : undefined;
  return entry && { entry, role: 'again, as the gain is still within noise' };
}

function byScore({ study, candidates, reference }: Field): [Entry, Entry?] {
  const [incumbent, ...others] = candidates;
  return [
    incumbent!,
    others.find((other) => other !== reference && isClose(study, other.trial, incumbent!.trial)),
  ];
}

/** Null if the twin cannot place the incumbent. */
function byBelief(field: Field, belief: Belief): [Entry, Entry?] | null {
  const contenders = contendersOf(field, belief);
  const [best, ...others] = contenders;
  if (!best || !contenders.some(({ entry }) => entry === field.candidates[0])) return null;
  // A doubt that would be worth a trial of the search is worth a confirmation.
  const rival = others.find(
    ({ entry, estimate }) =>
      entry !== field.reference &&
      expectedGain(belief, estimate, best.estimate) >= field.study.spec.search.min_gain,
  );
  return [best.entry, rival?.entry];
}
