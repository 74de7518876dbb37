import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import type { Store } from '../../src/store/store.js';
import type { Observation } from '../../src/study/probe.js';
import type { Launch } from '../../src/study/trial.js';
import { activitiesOf, readRuns, type ActivityRecord } from '../support/histories.js';
import type { FinishedProbe, ProbeCall, Replay, TrialEvidence } from './audit.js';

/** What the witness wrote down in one engine. */
export interface Witnessed {
  argv: string[];
  rivals: { gpu: string; pid: number }[];
  requests: { atMs: number; isCheck: boolean }[];
}

export function readWitnesses(folder: string): Witnessed[] {
  const files = readdirSync(folder).filter((name) => name.startsWith('engine-'));
  return files.flatMap((name) => {
    const lines = readFileSync(join(folder, name), 'utf8').split('\n').filter(Boolean);
    const [start, ...requests] = lines.map((line) => JSON.parse(line));
    return start ? [{ ...start, requests }] : [];
  });
}

/** Each trial as Temporal, the store and its engines know it. */
export async function gatherEvidence(
  client: Client,
  store: Store,
  engines: Witnessed[],
): Promise<TrialEvidence[]> {
  const activities = new Map<string, ActivityRecord[]>();
  for (const run of await readRuns(client, "WorkflowType = 'trial'")) {
    activities.set(run.id, [...(activities.get(run.id) ?? []), ...activitiesOf(run)]);
  }
  const stored = new Map<string, FinishedProbe[]>();
  for (const name of await store.names()) {
    for (const { id, probes } of (await store.read(name))?.trials ?? [])
      stored.set(`${name}/trial-${id}`, probes.map(finished));
  }
  return [...new Set([...activities.keys(), ...stored.keys()])].map((name) => {
    const ofType = (wanted: string) => (activities.get(name) ?? []).filter(({ type }) => type === wanted);
    return {
      name,
      calls: [...ofType('probe'), ...ofType('recallProbe')].map(callOf),
      stored: stored.get(name) ?? [],
      replays: ofType('launch').flatMap((launch) => replaysAfter(launch, engines)),
    };
  });
}

function callOf({ input, scheduledMs, completed }: ActivityRecord): ProbeCall {
  const outcome = completed?.result as { observation: Observation } | undefined;
  return { number: input[2] as number, scheduledMs, result: outcome ? finished(outcome.observation) : null };
}

function finished({ number, started_at, passed }: Observation): FinishedProbe {
  return { number, startedMs: Date.parse(started_at), passed };
}

/** What a launch's engine was sent after its warm-up, cut at redline's checks. The port in `argv` tells launches apart. */
function replaysAfter({ completed }: ActivityRecord, engines: Witnessed[]): Replay[] {
  if (!completed) return [];
  const command = (completed.result as Launch).processes[0]!.argv.join(' ');
  const requests = engines
    .filter(({ argv }) => command.endsWith(argv.join(' ')))
    .flatMap(({ requests }) => requests.filter(({ atMs }) => atMs > completed.atMs));
  const replays: Replay[] = [];
  for (const { atMs, isCheck } of requests) {
    const open = replays.findLast(({ whole }) => !whole);
    if (isCheck && open) open.whole = true;
    else if (open) open.requests++;
    else if (!isCheck) replays.push({ startedMs: atMs, requests: 1, whole: false });
  }
  return replays;
}
