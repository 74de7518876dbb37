import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  proxyActivities,
  proxyLocalActivities,
  type ActivityInterfaceFor,
  type ActivityOptions,
} from '@temporalio/workflow';
import type { AdviceActivities } from '../activities/advice.js';
import type { FleetActivities } from '../activities/fleet.js';
import type { HostActivities } from '../activities/host.js';
import type * as searchActivities from '../activities/search.js';
import type { StoreActivities } from '../activities/store.js';
import { hostQueue, STORE_QUEUE, WORKFLOW_QUEUE } from './names.js';

type Decisions = typeof searchActivities & FleetActivities;

/** For work that is safe to repeat: it waits out a dead worker or a full disk, however long. */
const PATIENT = {
  startToCloseTimeout: '1h',
  heartbeatTimeout: '10s',
  retry: { initialInterval: '500ms', backoffCoefficient: 1.3, maximumInterval: '15s' },
} satisfies ActivityOptions;

/**
 * Quick decisions. They are activities so that their answers are recorded: the search can then change
 * without breaking a running study.
 */
export const decide = proxyLocalActivities<Decisions>({
  startToCloseTimeout: '30s',
  retry: PATIENT.retry,
});

export function control(summary: string): ActivityInterfaceFor<Decisions & AdviceActivities> {
  return proxyActivities({ ...PATIENT, taskQueue: WORKFLOW_QUEUE, summary });
}

export function store(summary: string, options: ActivityOptions = {}): ActivityInterfaceFor<StoreActivities> {
  return proxyActivities({ ...PATIENT, taskQueue: STORE_QUEUE, summary, ...options });
}

/** One attempt only: after a failure the engine may be gone, so a trial starts over from its lease. */
export function onHost(
  host: string,
  summary: string,
  options: ActivityOptions = {},
): ActivityInterfaceFor<HostActivities> {
  return proxyActivities({
    taskQueue: hostQueue(host),
    summary,
    scheduleToStartTimeout: '15s',
    startToCloseTimeout: '30d',
    heartbeatTimeout: '30s',
    retry: { maximumAttempts: 1 },
    ...options,
  });
}

/** The error that an activity threw, or the timeout or cancellation that ended it. */
export function causeOf(error: unknown): unknown {
  return error instanceof ActivityFailure ? (error.cause ?? error) : error;
}

/** What an activity threw, if it is an error of this name. */
export function thrown(error: unknown, name: string): ApplicationFailure | undefined {
  const cause = causeOf(error);
  return cause instanceof ApplicationFailure && cause.type === name ? cause : undefined;
}

/** An activity also ends as canceled when its worker shuts down, which is no reason to end a workflow. */
export function rethrowIfCanceled(error: unknown): void {
  if (CancellationScope.current().consideredCancelled) throw error;
}
