import { setTimeout as sleep } from 'node:timers/promises';
import { unitHash } from '../../src/support/random.js';
import type { Fault, Saboteur } from './faults.js';

export interface Form {
  faults: Partial<Record<Fault, number>>;
  /** The mean time between two faults. */
  gapMs: number;
  studiesAtOnce: number;
  trialsPerStudy: number;
}

export const FULL: Form = {
  faults: {
    cli: 22,
    control: 7,
    host: 14,
    supervisor: 9,
    engine: 12,
    server: 5,
    outage: 1,
    stall: 18,
    hang: 2,
    lostHost: 1,
    disk: 14,
  },
  gapMs: 1100,
  studiesAtOnce: 4,
  trialsPerStudy: 3,
};

/** Each fault that redline gets over in seconds. */
export const SHORT: Form = {
  faults: { cli: 2, control: 1, host: 2, supervisor: 1, engine: 1, server: 1, stall: 2, disk: 2 },
  gapMs: 1000,
  studiesAtOnce: 2,
  trialsPerStudy: 2,
};

/** These take up to a minute to get over. They strike in the first half, so that other faults meet the recovery. */
const SLOW: Fault[] = ['outage', 'hang', 'lostHost'];
const LOOK_AGAIN_MS = 200;

/** The form's faults in an order that depends on the seed alone. */
export function drawFaults({ faults }: Form, seed: number): Fault[] {
  return (Object.entries(faults) as [Fault, number][])
    .flatMap(([fault, count]) =>
      Array.from({ length: count }, (_, nth) => ({
        fault,
        at: unitHash(seed, fault, nth) * (SLOW.includes(fault) ? 0.5 : 1),
      })),
    )
    .sort((a, b) => a.at - b.at)
    .map(({ fault }) => fault);
}

/**
 * Strikes with each fault in turn, taking it off `pending`, and waits until all are mended. A fault with nothing to
 * strike waits for a target, and lets later ones pass once it has waited for a while.
 */
export async function inflict(
  saboteur: Saboteur,
  pending: Fault[],
  options: { gapMs: () => number; patienceMs: number; signal: AbortSignal; onStrike(fault: Fault): void },
): Promise<void> {
  const mending: Promise<unknown>[] = [];
  let waitingSince = performance.now();
  while (pending.length > 0 && !options.signal.aborted) {
    const inLine = pending.slice(0, 1 + Math.floor((performance.now() - waitingSince) / options.patienceMs));
    const at = inLine.findIndex((fault) => {
      const strike = saboteur[fault]();
      return strike && mending.push(strike);
    });
    if (at >= 0) options.onStrike(pending.splice(at, 1)[0]!);
    await sleep(at >= 0 ? options.gapMs() : LOOK_AGAIN_MS);
    if (at >= 0) waitingSince = performance.now();
  }
  await Promise.all(mending);
}
