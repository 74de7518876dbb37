import type { Client } from '@temporalio/client';
import type { Observation } from '../../src/study/probe.js';
import type { Launch } from '../../src/study/trial.js';
import { sum } from '../../src/support/numbers.js';
import { activitiesOf, readRuns, timeOf, valuesOf, type Run } from '../support/histories.js';
import type { Finding } from './finding.js';

const TARGET_S = 1;

/**
 * The time for which leased GPUs waited on redline, from the histories of the trials whose ids start with `prefix`:
 * from each grant to its release, less the engine's start-up and the replays.
 */
export async function overhead(client: Client, prefix: string, label: string): Promise<Finding[]> {
  const runs = await readRuns(client, `WorkflowType = 'trial' AND WorkflowId STARTS_WITH '${prefix}'`);
  const done = runs.flatMap(activitiesOf).filter(({ completed }) => completed);
  const resultsOf = <T>(wanted: string) =>
    done.filter(({ type }) => type === wanted).map(({ completed }) => completed!.result as T);
  const probes = resultsOf<{ observation: Observation }>('probe');
  const startUpS = sum(resultsOf<Launch>('launch').map(({ ready_s }) => ready_s));
  const replayS = sum(probes.map(({ observation }) => observation.elapsed_s));
  const perProbeS = (sum(runs.map(leasedSeconds)) - startUpS - replayS) / probes.length;
  return [
    {
      what: `Overhead per probe, ${label}`,
      value: `${perProbeS.toFixed(2)} s (${probes.length} probes in ${runs.length} trials; start-up ${(startUpS / runs.length).toFixed(2)} s a trial)`,
      met: perProbeS < TARGET_S,
    },
  ];
}

/** From the first grant to the pool's receipt of the last release. */
function leasedSeconds({ events }: Run): number {
  const granted = events.find(({ workflowExecutionSignaledEventAttributes: signal }) =>
    valuesOf(signal?.input).some((news) => 'grant' in (news as object)),
  );
  const released = events.findLast((event) =>
    event.externalWorkflowExecutionSignaledEventAttributes?.workflowExecution?.workflowId?.startsWith(
      'pool/',
    ),
  );
  return (timeOf(released!) - timeOf(granted!)) / 1000;
}
