import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, tsToMs, type Payload } from '@temporalio/common';
import type { History } from '@temporalio/common/lib/proto-utils.js';

export type HistoryEvent = NonNullable<History['events']>[number];

export interface Run {
  id: string;
  type: string;
  events: HistoryEvent[];
}

/** An activity as its workflow's history has it. */
export interface ActivityRecord {
  type: string;
  input: unknown[];
  scheduledMs: number;
  /** Set if the history holds its result. */
  completed?: { atMs: number; result: unknown };
}

/** The history of every workflow run that a visibility query finds. */
export async function readRuns(client: Client, query?: string): Promise<Run[]> {
  const runs: Run[] = [];
  for await (const { workflowId, runId, type } of client.workflow.list({ query })) {
    const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    runs.push({ id: workflowId, type, events: events ?? [] });
  }
  return runs;
}

export function activitiesOf({ events }: Run): ActivityRecord[] {
  const byEvent = new Map<string, ActivityRecord>();
  for (const event of events) {
    const {
      activityTaskScheduledEventAttributes: scheduled,
      activityTaskCompletedEventAttributes: completed,
    } = event;
    if (scheduled) {
      const type = scheduled.activityType?.name ?? '';
      byEvent.set(String(event.eventId), {
        type,
        input: valuesOf(scheduled.input),
        scheduledMs: timeOf(event),
      });
    } else if (completed) {
      byEvent.get(String(completed.scheduledEventId))!.completed = {
        atMs: timeOf(event),
        result: valuesOf(completed.result)[0],
      };
    }
  }
  return [...byEvent.values()];
}

export function timeOf(event: HistoryEvent): number {
  return tsToMs(event.eventTime);
}

export function valuesOf(payloads: { payloads?: Payload[] | null } | null | undefined): unknown[] {
  return (payloads?.payloads ?? []).map((payload) => defaultPayloadConverter.fromPayload(payload));
}
