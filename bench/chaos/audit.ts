import { isDeepStrictEqual } from 'node:util';
import { maxBy } from '../../src/support/numbers.js';

export interface FinishedProbe {
  number: number;
  startedMs: number;
  passed: number;
}

/** A `probe` activity. A probe is finished once its result is in the history. */
export interface ProbeCall {
  number: number;
  scheduledMs: number;
  result: FinishedProbe | null;
}

/** A run of requests as an engine received it. */
export interface Replay {
  startedMs: number;
  requests: number;
  /** It ran to its end: redline's idle check followed it. */
  whole: boolean;
}

export interface TrialEvidence {
  name: string;
  calls: ProbeCall[];
  stored: FinishedProbe[];
  replays: Replay[];
}

export interface Audit {
  finished: number;
  /** Each of these is a fault, in words. */
  lost: string[];
  repeated: string[];
  /** Replays that a fault kept out of the history, and how many of them had run to their end. */
  interrupted: number;
  interruptedAtEnd: number;
}

/** Holds a trial's history, its stored probes and its engines' requests against each other. */
export function audit({ name, calls, stored, replays }: TrialEvidence): Audit {
  const finished = calls.flatMap(({ result }) => result ?? []);
  const label = ({ number }: { number: number }, what: string) => `${name}, probe ${number}: ${what}`;
  const lacking = (probes: FinishedProbe[], among: FinishedProbe[]) =>
    probes.filter((probe) => !among.some((other) => isDeepStrictEqual(probe, other)));

  const callBehind = ({ startedMs }: { startedMs: number }) =>
    maxBy(
      calls.filter(({ scheduledMs }) => scheduledMs <= startedMs),
      ({ scheduledMs }) => scheduledMs,
    );
  // A result can come from the host's journal, so its replay may belong to an earlier call.
  const replayOf = (probe: FinishedProbe) =>
    replays.find((replay) => callBehind(replay) === callBehind(probe));
  const spare = replays.filter((replay) => !finished.some((probe) => replayOf(probe) === replay));
  const interrupted = spare.filter((replay) => callBehind(replay)?.result === null);
  const isAskedAgain = (call: ProbeCall) =>
    calls.some(
      ({ number, scheduledMs, result }) => result && number === call.number && scheduledMs < call.scheduledMs,
    );

  return {
    finished: finished.length,
    lost: [
      ...lacking(finished, stored).map((probe) => label(probe, 'in the history but not in the store')),
      ...lacking(stored, finished).map((probe) => label(probe, 'in the store but not in the history')),
      ...finished
        .filter((probe) => probe.passed > (replayOf(probe)?.requests ?? 0))
        .map((probe) => label(probe, 'counts requests that no engine received')),
    ],
    repeated: [
      ...calls.filter(isAskedAgain).map((call) => label(call, 'asked for again after it had finished')),
      ...stored
        .filter((probe, at) => stored.findIndex(({ number }) => number === probe.number) < at)
        .map((probe) => label(probe, 'stored twice')),
      ...spare
        .filter((replay) => !interrupted.includes(replay))
        .map(({ requests }) => `${name}: an engine received ${requests} requests that no probe accounts for`),
    ],
    interrupted: interrupted.length,
    interruptedAtEnd: interrupted.filter(({ whole }) => whole).length,
  };
}
