import { defineQuery, defineSignal } from '@temporalio/workflow';
import { z } from 'zod';
import type { Pool } from '../fleet/pool.js';
import { positiveDuration } from '../spec/duration.js';
import { args, type Spec } from '../spec/schema.js';
import { holdsSecret } from '../spec/secrets.js';
import type { Grant, HostReport, LeaseRequest } from '../study/fleet.js';
import type { StudyResult, StudyState } from '../study/result.js';
import type { Trial } from '../study/trial.js';

// A study.

/** The optional second argument of the `study` workflow. */
export interface StudyOptions {
  /** Measure the baseline even if an earlier study has. */
  fresh?: boolean;
  /** Carried through continue-as-new. */
  state?: StudyState;
}

export interface StudyProgress {
  spec: Spec;
  /** Null until the study is resolved. */
  result: StudyResult | null;
  waiting_for: string | null;
}

export const statusQuery = defineQuery<StudyProgress>('status');

const trialId = z.number().int().positive();
const set = args.refine(
  (changes) => !Object.entries(changes).some(([knob, value]) => holdsSecret(knob.replace(/.*\./, ''), value)),
  'a secret would be stored with the study: set it on the host, and name it with env.NAME={from_env: NAME}',
);
const nothing = z.strictObject({});

/**
 * Operators' commands. Each is an update of that name, with one JSON argument, that answers in a sentence.
 * Sent as an update-with-start, with the study's spec, a command also reopens a study that has stopped.
 * `set` maps flags or knobs to values; null removes one.
 */
export const COMMANDS = {
  pause: nothing.describe('Start no more trials until resumed; running ones go on'),
  resume: nothing.describe('Go on after a pause'),
  finish: nothing.describe('Stop now, with the best so far'),
  cancelTrial: z.strictObject({ trial: trialId }).describe('Cancel one trial: {"trial": 3}'),
  retry: z
    .strictObject({ trial: trialId.optional(), set: set.default({}) })
    .describe('Launch a failed trial again, the last one by default: {"trial": 1, "set": {"FLAG": 8}}'),
  propose: z
    .strictObject({ from: trialId.optional(), set })
    .describe('Measure the baseline, or the config of trial "from", with changes: {"set": {"FLAG": 8}}'),
  extend: z
    .strictObject({
      trials: trialId.optional(),
      gpu_hours: z.number().positive().optional(),
      duration: positiveDuration.optional(),
    })
    .describe('Add to the budget: {"trials": 4, "gpu_hours": 2, "duration": "1h"}'),
  seed: z
    .strictObject({ from: z.string().min(1) })
    .describe('Import the measured trials of a study or a results folder: {"from": "NAME"}'),
};

export type CommandName = keyof typeof COMMANDS;
export type CommandInput<Name extends CommandName> = z.output<(typeof COMMANDS)[Name]>;

/** From a trial to its parent. Signals can overtake each other, hence the sequence number. */
export const trialProgressSignal =
  defineSignal<[{ trial: Trial; leased: boolean; sequence: number }]>('trialProgress');

// The `readTrialFile` workflow, which reads from the trial's host, or else from the store.

export interface TrialFileRequest {
  study: string;
  trial: Pick<Trial, 'id' | 'started_at' | 'hosts'>;
  /** Such as `engine.log`. */
  name: string;
  offset: number;
}

// A pool.

export const reportSignal = defineSignal<[HostReport]>('report');
export const requestSignal = defineSignal<[LeaseRequest]>('request');
/** `unreachable` names a host that did not answer, so that the pool stops granting it. */
export const releaseSignal = defineSignal<[{ id: string; unreachable?: string }]>('release');
export const poolQuery = defineQuery<Pool>('pool');

/** From a pool to the holder of a lease. */
export type LeaseNews = { id: string } & ({ grant: Grant } | { reason: string } | { lost: true });
export const leaseSignal = defineSignal<[LeaseNews]>('lease');
