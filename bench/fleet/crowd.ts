import { sum } from '../../src/support/numbers.js';
import { readRuns, type Run } from '../support/histories.js';
import { lightTrace } from '../support/light-trace.js';
import { hostNames, type Testbed } from '../support/testbed.js';
import type { Finding } from './finding.js';
import { isMeasured, runAtOnce } from './studies.js';

const STUDIES = 50;
const HOSTS = 16;

/** Many studies at once, each a baseline and one challenger, and the events that they cost. */
export async function crowd(bed: Testbed): Promise<Finding[]> {
  await bed.addWorkers(['control', ...hostNames(1, HOSTS)], 2);
  const { seconds, results } = await runAtOnce(bed, 'crowd', STUDIES, {
    engine: { kind: 'sim', args: { 'tensor-parallel-size': 2 } },
    trace: { path: lightTrace(bed.dir, 2, 3), window: 'all' },
    // The engines and the load share two cores here, so the limit is lax.
    slo: { ttft_ms: 20_000 },
    search: { space: { 'tensor-parallel-size': [1, 2] }, sampling_u: [0, 1], max_trials: 2, confirm: false },
  });
  const trials = results.flatMap((result) => result.trials);
  const probes = sum(trials.map((trial) => trial.probes.length));
  const hosts = new Set(trials.flatMap((trial) => trial.hosts));
  const runs = await readRuns(bed.client);
  const events = (of: Run[]) => sum(of.map((run) => run.events.length));
  return [
    {
      what: `${STUDIES} studies at once over ${HOSTS} hosts`,
      value: `${results.filter(isMeasured).length} finished in ${seconds.toFixed(0)} s: ${trials.length} trials and ${probes} probes on ${hosts.size} hosts`,
      met: results.every(isMeasured),
    },
    { what: 'History events', value: `${events(runs)}, ${(events(runs) / seconds).toFixed(0)} a second` },
    ...[...new Set(runs.map(({ type }) => type))].sort().map((type) => ({
      what: `  of ${type} workflows`,
      value: `${(events(runs.filter((run) => run.type === type)) / trials.length).toFixed(0)} a trial`,
    })),
  ];
}
