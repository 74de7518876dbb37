import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import type { Observation, ProbePlan } from '../study/probe.js';
import type { Failure } from '../study/trial.js';
import { messageOf } from '../support/errors.js';
import { log } from '../system/log.js';

export interface ProbeOutcome {
  observation: Observation;
  /** Set if the engine died or hung. */
  failure: Failure | null;
}

/**
 * Measures a probe, unless this host already has. A probe that ends while Temporal is down may never reach the
 * history, so the host keeps it for the trial's next attempt.
 */
export async function probeOnce(
  folder: string,
  plan: ProbePlan,
  number: number,
  measure: () => Promise<ProbeOutcome>,
): Promise<ProbeOutcome> {
  const kept = await keptProbe(folder, plan, number);
  if (kept) return kept;
  const path = pathOf(folder, number);
  const outcome = await measure();
  await writeFileAtomic(path, JSON.stringify({ plan, outcome })).catch((error: unknown) =>
    log.warn({ path, reason: messageOf(error) }, 'cannot keep a copy of a probe'),
  );
  return outcome;
}

export async function keptProbe(
  folder: string,
  plan: ProbePlan,
  number: number,
): Promise<ProbeOutcome | null> {
  const kept = await readFile(pathOf(folder, number), 'utf8').then(
    (text) => JSON.parse(text) as { plan: ProbePlan; outcome: ProbeOutcome },
    () => null,
  );
  return kept && JSON.stringify(kept.plan) === JSON.stringify(plan) ? kept.outcome : null;
}

function pathOf(folder: string, number: number): string {
  return join(folder, `.probe-${number}.json`);
}
