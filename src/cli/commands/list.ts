import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import type { Command } from 'commander';
import { type AnyResult, isMatrixResult, type Kind } from '../../matrix/result.js';
import { figure, moment, table } from '../../report/text.js';
import { messageOf } from '../../support/errors.js';
import { SEARCH_ATTRIBUTES } from '../../workflows/visibility.js';
import { printResult } from '../command.js';
import { addExamples, addResultOptions, type StoreOptions } from '../options.js';
import { say } from '../say.js';
import { Session } from '../session.js';

/** Null stands for what Temporal's list does not say. */
interface Row {
  name: string;
  kind: Kind;
  status: string;
  paused: boolean;
  engine: string | null;
  trials: number | null;
  request_rate_per_gpu: number | null;
  started_at: string;
}

export function define(command: Command): void {
  addResultOptions(command).action((options: StoreOptions) =>
    Session.with(options.store, async (session) => {
      const stored = await storedRows(session);
      const joined = await session.join();
      const listed = joined ? await session.call(workflowRows) : [];
      // The local store knows more than Temporal's list, but a cluster's client holds only old copies.
      const byName = new Map(
        (session.isCluster ? [...stored, ...listed] : [...listed, ...stored]).map((row) => [row.name, row]),
      );
      const rows = [...byName.values()].sort((a, b) => a.started_at.localeCompare(b.started_at));
      printResult(options, rows, () => render(rows));
      if (!joined && rows.some(({ status }) => status === 'running')) {
        say('No local stack is up. `redline up` resumes the running studies.');
      }
    }),
  );
  addExamples(command, 'list');
}

async function storedRows({ store }: Session): Promise<Row[]> {
  const rows: Row[] = [];
  for (const name of await store.names()) {
    const result = await store
      .readAny(name)
      .catch((error: unknown) => say(`Skipping ${name}: ${messageOf(error)}`));
    if (result) rows.push(storedRow(result));
  }
  return rows;
}

function storedRow(result: AnyResult): Row {
  const { name, status, trials, started_at } = result;
  if (isMatrixResult(result)) {
    const best =
      result.kind === 'compare' ? result.candidates.find((one) => one.name === result.best) : undefined;
    const [engine, request_rate_per_gpu] = [
      result.rows[0]!.engine.kind,
      best?.mean_request_rate_per_gpu ?? null,
    ];
    return {
      name,
      kind: result.kind,
      status,
      paused: false,
      engine,
      trials: trials.length,
      request_rate_per_gpu,
      started_at,
    };
  }
  const { paused, study, best } = result;
  const [engine, request_rate_per_gpu] = [study.spec.engine.kind, best?.request_rate_per_gpu ?? null];
  return {
    name,
    kind: 'study',
    status,
    paused,
    engine,
    trials: trials.length,
    request_rate_per_gpu,
    started_at,
  };
}

/** Every run, oldest first, so that a study's latest comes last. */
async function workflowRows(client: Client): Promise<Row[]> {
  const runs: WorkflowExecutionInfo[] = [];
  const query = "WorkflowType IN ('study', 'compare', 'sweep') AND ExecutionStatus != 'ContinuedAsNew'";
  for await (const run of client.workflow.list({ query })) runs.push(run);
  const rows = runs.sort((a, b) => a.startTime.getTime() - b.startTime.getTime()).map(workflowRow);
  // A run that was refused before it opened says nothing of the study that has the name.
  const refused = rows.filter(({ status, engine }) => status === 'failed' && engine === null);
  return [...refused, ...rows.filter((row) => !refused.includes(row))];
}

function workflowRow({
  workflowId,
  type,
  status,
  startTime,
  typedSearchAttributes: attributes,
}: WorkflowExecutionInfo): Row {
  const own = attributes.get(SEARCH_ATTRIBUTES.status);
  const statuses: Record<string, string> = {
    RUNNING: 'running',
    COMPLETED: own ?? 'completed',
    CANCELLED: 'canceled',
  };
  return {
    name: workflowId,
    kind: type as Kind,
    status: statuses[status.name] ?? 'failed',
    paused: own === 'paused',
    engine: attributes.get(SEARCH_ATTRIBUTES.engine) ?? null,
    trials: null,
    request_rate_per_gpu: attributes.get(SEARCH_ATTRIBUTES.bestRate) || null,
    started_at: startTime.toISOString(),
  };
}

function render(rows: Row[]): string {
  if (rows.length === 0) return 'No studies.';
  const cells = rows.map((row) => [
    row.kind === 'study' ? row.name : `${row.name} (${row.kind})`,
    row.paused && row.status === 'running' ? 'paused' : row.status,
    row.engine === 'sim' ? 'simulated' : (row.engine ?? '-'),
    String(row.trials ?? '-'),
    row.request_rate_per_gpu === null ? '-' : figure(row.request_rate_per_gpu),
    moment(row.started_at),
  ]);
  return table([['study', 'status', 'engine', 'trials', 'best req/s/GPU', 'started'], ...cells]).join('\n');
}
